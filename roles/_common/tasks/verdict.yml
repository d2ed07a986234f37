---
- name: Fail the hosts that are not as they must be
  ansible.builtin.fail:
    msg: "{{ lookup('gpufleet.cluster.run', 'failure') }}"
  when: lookup('gpufleet.cluster.run', 'failure') | length > 0
