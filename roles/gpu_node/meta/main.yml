---
galaxy_info:
  author: gpufleet.cluster maintainers
  description: Give each host its driver, container toolkit, MIG layout and RDMA
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
    - name: Ubuntu
      versions: [jammy, noble]
    - name: EL
      versions: ["9"]
dependencies: []
