---
- name: Install and hold the packages of the {{ __gpu_part }}
  gpufleet.cluster.package_install:
    part: "{{ __gpu_part }}"
    job: "{{ __gpu_part_work.details.packages if 'install' in __gpu_part_work.steps else omit }}"
  when: "'install' in __gpu_part_work.steps or 'hold' in __gpu_part_work.steps"
