---
# The roll restarts the plugin after this, which is all of the least remedy.
- name: Reset the card
  gpufleet.cluster.gpu_reset:
    cards: "{{ __gpu_node_remedy.cards }}"
  when: __gpu_node_remedy.kind == 'reset'

- name: Reboot
  ansible.builtin.include_tasks: reboot.yml
  when: __gpu_node_remedy.kind == 'reboot'

- name: Test the cards
  ansible.builtin.include_role:
    name: gpufleet.cluster.gpu_validate
    tasks_from: burn_in_test
  when: __gpu_node_remedy.kind == 'burn-in'

- name: Note on the Node what was tried
  gpufleet.cluster.gpu_repair:
    state: tried
