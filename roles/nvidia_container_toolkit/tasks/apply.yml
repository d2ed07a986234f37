---
- name: Preview the toolkit's changes
  ansible.builtin.debug:
    msg: "{{ __nvidia_container_toolkit_work.steps.values() | list }}"
  changed_when: true
  when: ansible_check_mode

- name: Install the packages
  ansible.builtin.import_role:
    name: gpufleet.cluster._common
    tasks_from: packages
  vars:
    __gpu_part: toolkit
    __gpu_part_work: "{{ __nvidia_container_toolkit_work }}"
  when: not ansible_check_mode

- name: Set the toolkit's options
  ansible.builtin.lineinfile:
    path: "{{ __nvidia_container_toolkit_work.details.config }}"
    regexp: ^\s*{{ item.key }}\s*=
    line: "{{ item.key }} = {{ item.value }}"
    insertbefore: BOF # those that may be missing belong to no table
  loop: "{{ __nvidia_container_toolkit_work.details.settings | dict2items }}"
  when: not ansible_check_mode

# First, so that a run which is cut short plans it again.
- name: Link the loaded driver's devices in /dev/char
  ansible.builtin.command:
    argv: "{{ __nvidia_container_toolkit_work.details.link_command }}"
  changed_when: true
  when: "'link_command' in __nvidia_container_toolkit_work.details and not ansible_check_mode"

- name: Write the boot unit and the links
  gpufleet.cluster.managed_files:
    files: "{{ __nvidia_container_toolkit_work.files }}"
    links: "{{ __nvidia_container_toolkit_work.details.links }}"
  when: "'links' in __nvidia_container_toolkit_work.details"

- name: Add the handler to the runtime
  gpufleet.cluster.container_runtime:
    default: "{{ __nvidia_container_toolkit_work.details.default_runtime }}"
    cdi: "{{ __nvidia_container_toolkit_work.details.cdi }}"
  # Where the runtime's service also holds an API server, the others must stay up.
  throttle: "{{ __nvidia_container_toolkit_work.details.is_control_plane | int }}"
  when: "'configure' in __nvidia_container_toolkit_work.steps or 'restart' in __nvidia_container_toolkit_work.steps"
