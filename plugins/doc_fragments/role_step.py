# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
  - This is an internal step of the collection's roles. Use the role or the playbook in the example instead.
  - It runs on the controller, and reads the collection's variables and what the steps before it have found.
"""
