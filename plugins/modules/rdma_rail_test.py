#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_rail_test
short_description: Measure each RDMA port between two hosts with perftest
version_added: 0.2.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Run it first on one host without O(server), and then on another with that host's address. The ports are paired in
    the order given. Each sends from host memory for four seconds, at its full rate.
  - The hosts meet on TCP ports from 18600 up. A server ends after one test, or after O(timeout).
  - It is skipped in check mode.
options:
  ports:
    description: The host's ports, such as V(mlx5_0/1).
    type: list
    elements: str
    required: true
  server:
    description: The address of the host that serves. Without it, this host starts to serve and the task returns.
    type: str
  timeout:
    description: Seconds after which a server ends that no host has come to.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Serve
  gpufleet.cluster.rdma_rail_test:
    ports: [mlx5_0/1, mlx5_1/1]
  when: inventory_hostname == 'gpu-1'

- name: Measure
  gpufleet.cluster.rdma_rail_test:
    ports: [mlx5_0/1, mlx5_1/1]
    server: 192.0.2.11
  when: inventory_hostname == 'gpu-2'
"""

RETURN = r"""
rails:
  description: For each C(port), its C(gbit_per_second), or null and perftest's C(error).
  returned: with O(server)
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._burn_in.perftest import measure, serve


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "ports": {"type": "list", "elements": "str", "required": True},
            "server": {"type": "str"},
            "timeout": {"type": "int", "default": 600},
        }
    )
    ports, server = module.params["ports"], module.params["server"]
    try:
        if server and server.startswith("-"):
            raise GpuError(f"server is {server!r:.60}. Give a host's name or address.")
        if server:
            module.exit_json(changed=False, rails=measure(ports, server))
        serve(ports, module.params["timeout"])
    except GpuError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False)


if __name__ == "__main__":
    main()
