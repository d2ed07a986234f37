---
__nvidia_container_toolkit_work: "{{ __gpu_survey.survey.work.toolkit }}"
