---
- name: Install the {{ __gpu_part }}
  ansible.builtin.dnf:
    name: "{{ __gpu_versions.packages }}"
    install_weak_deps: false
    allow_downgrade: true
    allowerasing: "{{ __gpu_job.remove | length > 0 }}" # open and proprietary modules conflict
    lock_timeout: 900
    use_backend: dnf4
