---
# Include this file, never import it: a skipped task would replace the survey.
- name: Read the node again
  gpufleet.cluster.gpu_survey:
    parts: "{{ __gpu_survey.survey.parts }}"
    again: true
  register: __gpu_survey

- name: Stop if what it shows does not fit the inventory
  ansible.builtin.fail:
    msg: "{{ __gpu_survey.survey.refusals.values() | join(' ') }}"
  when: __gpu_survey.survey.refusals | length > 0
