---
- name: Wait until nothing holds a GPU
  gpufleet.cluster.gpu_facts:
    holders: true
  register: __nvidia_driver_facts
  until: __nvidia_driver_facts.record.holders | length == 0
  retries: 3
  delay: 2
  failed_when: false # the next task names the holders
  when: "'reload' in __nvidia_driver_work.steps and not ansible_check_mode"

- name: Refuse to change a driver that is in use
  ansible.builtin.fail:
    msg: The GPUs are in use by {{ __nvidia_driver_facts.record.holders | join(', ') }}. Stop that, then run again.
  when: __nvidia_driver_facts.record.holders | default([]) | length > 0

- name: Write the kernel modules' settings
  gpufleet.cluster.managed_files:
    files: "{{ __nvidia_driver_work.files }}"
  when: "'files' in __nvidia_driver_work.steps"

- name: Preview the driver's changes
  ansible.builtin.debug:
    msg: "{{ __nvidia_driver_work.steps.values() | list }}"
  changed_when: true
  when: ansible_check_mode

- name: Install and activate the driver
  when: not ansible_check_mode
  block:
    - name: Install the packages
      ansible.builtin.import_role:
        name: gpufleet.cluster._common
        tasks_from: packages
      vars:
        __gpu_part: driver
        __gpu_part_work: "{{ __nvidia_driver_work }}"

    - name: Activate the driver
      ansible.builtin.include_tasks: activate.yml

    - name: Read the result
      ansible.builtin.include_role:
        name: gpufleet.cluster._common
        tasks_from: resurvey

    - name: Require a working driver
      ansible.builtin.fail:
        msg: >-
          The driver does not work: {{ __gpu_survey.survey.facts.driver.message }}
          Read `dkms status` and `dmesg` on the node.
      when: __gpu_survey.survey.facts.driver.state != 'working'

    - name: Set compute modes and power limits
      ansible.builtin.include_tasks: settings.yml
      when: "'settings' in __nvidia_driver_work.steps"

    - name: Require all that was planned
      ansible.builtin.fail:
        msg: "These steps did not take effect: {{ __nvidia_driver_work.steps.values() | join('; ') }}."
      when: __nvidia_driver_work.steps | length > 0
