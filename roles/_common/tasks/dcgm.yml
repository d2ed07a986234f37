---
- name: Wait for the package locks
  ansible.builtin.import_tasks: package_locks.yml

# From the repositories that the node has. Adding NVIDIA's could replace a driver that came from the distribution.
- name: Install DCGM
  ansible.builtin.package:
    name: "{{ __gpu_burn_in.dcgm_packages[inventory_hostname] }}"
    use: "{{ __gpu_survey.survey.facts.system.package_manager }}"
    update_cache: true
  environment: "{{ __gpu_proxies | combine({'NEEDRESTART_SUSPEND': '1'}) }}"
