---
# The end of every playbook.
- name: Give the verdict
  hosts: "{{ query('gpufleet.cluster.run', 'failed', playbook=__gpu_playbook | default('')) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Fail the hosts that are not as they must be
      ansible.builtin.fail:
        msg: "{{ lookup('gpufleet.cluster.run', 'failure') }}"
      when: lookup('gpufleet.cluster.run', 'failure') | length > 0
