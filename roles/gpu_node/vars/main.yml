---
__gpu_node_planned: "{{ __gpu_plan.hosts[inventory_hostname] }}"
__gpu_node_work: "{{ __gpu_survey.survey.work }}"
