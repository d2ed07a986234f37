"""The connection to a host of the light tier. It runs nothing: it answers each module from the host's folder."""

import ast
import json
import uuid
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: light_host
short_description: A host that is only a folder of answers
description: See tests/support/light_fleet.py.
options:
  folder:
    description: The host's folder.
    vars: [{name: light_host_folder}]
"""
FOR_A_REBOOT = {
    "setup": {
        "ansible_facts": dict.fromkeys(
            ("ansible_distribution", "ansible_os_family", "ansible_distribution_version"), "Debian"
        )
    },
    "find": {"files": [{"path": "/sbin/shutdown"}]},
}


class Connection(ConnectionBase):
    transport = "light_host"
    has_pipelining = True
    always_pipeline_modules = True

    def _connect(self):
        return self

    def is_pipelining_enabled(self, wrap_async=False):
        return True

    def exec_command(self, cmd, in_data=None, sudoable=True):
        folder = Path(self.get_option("folder"))
        if (folder / "unreachable").exists():
            raise AnsibleConnectionFailure("Failed to connect to the host: Connection refused")
        if not in_data:
            return _command(folder, cmd)
        module = _wrapper_argument(in_data, "module_fqn").rpartition(".")[2]
        arguments = json.loads(_wrapper_argument(in_data, "params"))["ANSIBLE_MODULE_ARGS"]
        return 0, json.dumps(_answer(folder, module, arguments)).encode(), b""

    def put_file(self, in_path, out_path):
        raise AnsibleConnectionFailure("A light host takes no files.")

    def fetch_file(self, in_path, out_path):
        raise AnsibleConnectionFailure("A light host has no files.")

    def close(self):
        pass


def _wrapper_argument(wrapper, name):
    line = wrapper.rpartition(f"{name}=".encode())[2].partition(b",\n")[0]
    return ast.literal_eval(line.decode())


def _command(folder, command):
    """Those of Ansible's reboot action."""
    record = json.loads((folder / "facts.json").read_text())
    if "/sbin/shutdown" in command:
        _answer(folder, "reboot", {})
        record = json.loads((folder / "facts.json").read_text())
        record["system"]["boot_id"] = str(uuid.uuid4())
        (folder / "rebooted.json").write_text(json.dumps(record))
        (folder / "rebooted.json").replace(folder / "facts.json")
    elif "boot_id" not in command and "whoami" not in command:
        return 127, b"", b"A light host runs only modules."
    return 0, record["system"]["boot_id"].encode(), b""


def _answer(folder, module, arguments):
    if module in FOR_A_REBOOT:
        return FOR_A_REBOOT[module]
    if "is-system-running" in (arguments.get("argv") or ()):
        return {"rc": 0, "stdout": "running"}
    if module == "gpu_facts":
        record = json.loads((folder / "facts.json").read_text())
        if arguments.get("holders"):
            record["holders"] = record["holders"] or []
        return {"changed": False, "record": record}
    with (folder / "modules").open("a") as log:
        print(module, file=log)
    answer = json.loads((folder / "answers.json").read_text()).get(module, {})
    if answer.get("vanishes"):
        (folder / "unreachable").touch()
        raise AnsibleConnectionFailure("Failed to connect to the host: Connection closed")
    is_change = not answer.get("failed") and not arguments.get("_ansible_check_mode")
    if is_change and (folder / "next-facts.json").exists():
        (folder / "next-facts.json").replace(folder / "facts.json")
    return {"changed": True, "rc": 0, **answer}
