---
__nvidia_mig_work: "{{ __gpu_survey.survey.work.mig }}"
__nvidia_mig_uses_manager: "{{ __gpu_plan.hosts[inventory_hostname].uses_mig_manager }}"
