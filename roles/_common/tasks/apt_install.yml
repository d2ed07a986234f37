---
- name: Remove the packages that are in its way
  ansible.builtin.apt: &remove
    name: "{{ __gpu_job.remove }}"
    state: absent
    purge: true
    lock_timeout: 900
  when: __gpu_job.remove | length > 0 and __gpu_job.removes_first

# On its own, since apt reads pins only as it starts.
- name: Pin the driver's version
  ansible.builtin.apt:
    name: "{{ __gpu_versions.pin }}"
    lock_timeout: 900
  when: __gpu_versions.pin | length > 0

- name: Install the {{ __gpu_part }}
  ansible.builtin.apt:
    name: "{{ __gpu_versions.packages }}"
    install_recommends: false
    allow_downgrade: true
    lock_timeout: 900

- name: Remove the packages that it replaces
  ansible.builtin.apt: *remove
  when: __gpu_job.remove | length > 0 and not __gpu_job.removes_first
