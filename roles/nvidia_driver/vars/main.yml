---
__nvidia_driver_work: "{{ __gpu_survey.survey.work.driver }}"
