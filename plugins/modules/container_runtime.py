#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: container_runtime
short_description: Add the nvidia handler to the container runtime that kubelet uses, or take it out
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Knows containerd, k3s, RKE2, MicroK8s, k0s, CRI-O and Docker, and edits the file that each keeps.
    Every other setting and comment stays.
  - The new config is checked, the runtime is restarted, and it is then asked for its handlers.
    If it does not come up with the handler, the old config is put back. Running containers are not touched.
options:
  state:
    description: V(absent) undoes what this module did, and nothing else.
    type: str
    choices: [present, absent]
    default: present
  default:
    description: Make the handler the default runtime. With V(false) the default stays what it is.
    type: bool
    default: false
  cdi:
    description: Turn CDI on where it is off.
    type: bool
    default: false
  edit:
    description: Set by the action plugin, which edits the config on the controller. Not for playbooks.
    type: dict
"""

EXAMPLES = r"""
- name: Add the handler
  gpufleet.cluster.container_runtime:
  become: true
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._runtime.apply import install, read_state, restore


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "default": {"type": "bool", "default": False},
            "cdi": {"type": "bool", "default": False},
            "edit": {"type": "dict", "no_log": True},
        },
        supports_check_mode=True,
    )
    edit = module.params["edit"]
    try:
        if edit is None or module.check_mode:
            module.exit_json(changed=False, **read_state())
        elif module.params["state"] == "absent":
            restore(edit["path"], edit["wanted"])
        else:
            install(edit["path"], edit["wanted"], edit["original"], module.params["default"], module.params["cdi"])
    except GpuError as error:
        # The path is among the values that no_log would blank out of the message.
        module.no_log_values.discard(edit and edit["path"])
        module.fail_json(msg=str(error))
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
