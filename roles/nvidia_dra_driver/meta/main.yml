---
galaxy_info:
  author: gpufleet.cluster maintainers
  description: Offer the cards through NVIDIA's DRA driver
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
