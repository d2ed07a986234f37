---
__nvidia_mig_work: "{{ __gpu_survey.survey.work.mig }}"
