"""Give the module of the same name the site's key without logging it, or stop a host whose key is not enrolled."""

from __future__ import annotations

from typing import ClassVar

from ..module_utils._packages.enrolment import PASSWORD
from ..plugin_utils._ansible.action import ArgumentSpec, HostAction, TaskArgs, TaskResult
from ..plugin_utils._ansible.package_sources import proxies_of
from ..plugin_utils._intent.signing_key import read_signing_key

MODULE = "gpufleet.cluster.signing_key"
AT_THE_CONSOLE = (
    "Reboot the node while you watch its console, after maintain.yml has taken it out if it runs jobs. Press a key "
    "within ten seconds when MOK management appears. Choose Enroll MOK, Continue and Yes, and type the password that "
    f"is in {PASSWORD} on the node. Then run again."
)


class ActionModule(HostAction):
    _requires_connection = True
    ARGUMENTS: ClassVar[ArgumentSpec] = {"state": {"type": "str", "choices": ["installed", "staged"], "required": True}}

    def perform(self, arguments: TaskArgs) -> TaskResult:
        pair = read_signing_key(self.settings, self.find_file)
        key, certificate = (pair.key, pair.certificate) if pair else (None, None)
        if arguments["state"] == "installed":
            return {"changed": self.ask_node(MODULE, state="installed", key=key, certificate=certificate)["changed"]}
        staged = self.ask_node(MODULE, state="staged", certificate=certificate, proxies=proxies_of(self))
        message = (
            "Secure Boot is on, and does not trust the key that would sign the driver's modules. "
            + ("A run would stage its enrolment, and stop." if self.check_mode else "Its enrolment is staged.")
            + f" The driver was not changed. {AT_THE_CONSOLE}"
        )
        return {"changed": staged["changed"], "failed": True, "msg": message}
