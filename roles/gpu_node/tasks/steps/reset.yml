---
- name: Reset the card
  gpufleet.cluster.gpu_reset:
    cards: "{{ __gpu_node_host.bus_ids }}"
