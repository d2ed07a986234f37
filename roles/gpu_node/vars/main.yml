---
__gpu_node_planned: "{{ __gpu_plan.hosts[inventory_hostname] }}"
__gpu_node_work: "{{ __gpu_survey.survey.work }}"
__gpu_node_maintenance: "{{ __gpu_node_planned.extra.maintenance | default(none) }}"
__gpu_node_hooks: "{{ __gpu_survey.survey.hooks }}"
__gpu_node_has_own_tasks: "{{ __gpu_node_planned.extra.tasks | default(none) is not none }}"
# A node that is busy under gpu_drain has been given back already.
__gpu_node_is_changed: "{{ __gpu_node_freed.busy is undefined and not ansible_check_mode }}"
__gpu_node_stays_out: "{{ __gpu_node_maintenance == 'begins' and __gpu_node_freed.busy is undefined }}"
# Its fence keeps jobs off it, until repair.yml has validated it.
__gpu_node_is_repaired: "{{ __gpu_node_planned.extra.is_repair | default(false) }}"
__gpu_node_remedy: "{{ gpu_repair_result.remedies[inventory_hostname] }}"
