---
- name: Change the packages of the {{ __gpu_part }}
  when: "'install' in __gpu_part_work.steps"
  vars:
    __gpu_job: "{{ __gpu_part_work.details.packages }}"
  environment: "{{ __gpu_proxies }}"
  block:
    - name: Add the repositories
      gpufleet.cluster.package_repositories:
        planned: "{{ __gpu_job.repositories }}"
      when: __gpu_job.repositories | length > 0

    - name: Prepare apt
      ansible.builtin.include_tasks: apt_prepare.yml
      when: __gpu_job.manager == 'apt'

    - name: Find one version for all the packages
      gpufleet.cluster.package_versions:
        versioned: "{{ __gpu_job.versioned }}"
        version: "{{ __gpu_job.version }}"
        others: "{{ __gpu_job.others }}"
        pin: "{{ __gpu_job.pin }}"
      register: __gpu_versions

    - name: Release the holds
      gpufleet.cluster.package_holds:
        part: "{{ __gpu_part }}"
        state: released
      when: __gpu_job.has_holds

    - name: Install with the node's package manager
      ansible.builtin.include_tasks: "{{ __gpu_job.manager }}_install.yml"

- name: Hold the packages of the {{ __gpu_part }}
  gpufleet.cluster.package_holds:
    part: "{{ __gpu_part }}"
  environment: "{{ __gpu_proxies }}"
  when: "'hold' in __gpu_part_work.steps"
