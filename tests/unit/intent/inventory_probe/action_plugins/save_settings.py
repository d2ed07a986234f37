"""Save what the collection made of a host's variables, for a test to read."""

import json
from contextlib import suppress
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._ansible.action import plain
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._ansible.surveying import SurveyAction


class ActionModule(SurveyAction):
    def perform(self, arguments):
        survey = self.current_run.recall("survey", self.host_name)
        found = {"groups": plain(self.variables["group_names"]), "survey": survey}
        with suppress(GpuError):
            found["settings"] = self.settings
        Path(self.variables["saved_in"], self.variables["inventory_hostname"]).write_text(json.dumps(found))
        return {}
