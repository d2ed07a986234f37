---
- name: Enable the archive's components
  gpufleet.cluster.apt_components:
    path: "{{ __gpu_job.components_file }}"
    components: "{{ __gpu_job.components }}"
  when: __gpu_job.components | length > 0

- name: Finish an installation that was cut short
  ansible.builtin.command:
    argv: [dpkg, --configure, --pending]
  environment:
    DEBIAN_FRONTEND: noninteractive
  register: __gpu_dpkg
  changed_when: __gpu_dpkg.stdout | length > 0
  failed_when: false # what dpkg cannot finish, apt mends or reports next
  when: __gpu_job.is_unfinished

- name: Update apt's indexes
  ansible.builtin.apt:
    update_cache: true
    update_cache_retries: 3
    lock_timeout: 900
