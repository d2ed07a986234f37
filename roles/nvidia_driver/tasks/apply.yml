---
- name: Make sure that nothing holds a GPU
  ansible.builtin.include_tasks: require_unused.yml
  when: "'reload' in __nvidia_driver_work.steps and not ansible_check_mode"

- name: See to the key that signs the modules
  gpufleet.cluster.signing_key:
    state: "{{ 'staged' if 'enrol' in __nvidia_driver_work.steps else 'installed' }}"
  when: "'enrol' in __nvidia_driver_work.steps or 'key' in __nvidia_driver_work.steps"

- name: Write the driver's settings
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
      ansible.builtin.import_tasks: activate.yml

- name: Require a working driver
  gpufleet.cluster.run_step:
    step: loaded

- name: Set compute modes and power limits
  ansible.builtin.include_tasks: settings.yml
  when: "'settings' in __nvidia_driver_work.steps and not ansible_check_mode"

- name: Require all that was planned
  ansible.builtin.fail:
    msg: "These steps did not take effect: {{ __nvidia_driver_work.steps.values() | join('; ') }}."
  when: __nvidia_driver_work.steps | length > 0 and not ansible_check_mode
