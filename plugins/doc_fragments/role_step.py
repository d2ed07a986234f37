# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
  - This is a step of the collection's roles, which are the way to use it. It runs on the controller, and reads the
    collection's variables and the results that the roles register.
  - Check mode is supported.
"""
