---
- name: Install and hold the packages of the {{ __gpu_part }}
  gpufleet.cluster.package_install:
    part: "{{ __gpu_part }}"
    job: "{{ __gpu_part_work.details.packages }}"
  when: "'install' in __gpu_part_work.steps"

- name: Hold the packages of the {{ __gpu_part }}
  gpufleet.cluster.package_holds:
    part: "{{ __gpu_part }}"
  when: "'hold' in __gpu_part_work.steps and 'install' not in __gpu_part_work.steps"
