---
galaxy_info:
  author: gpufleet.cluster maintainers
  description: Internal. The steps that the collection's other roles share
  license: Apache-2.0
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
