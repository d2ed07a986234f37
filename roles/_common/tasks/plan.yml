---
# Include this. Imported, its run_once tasks would follow the role's `when` on the play's first host.
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Plan the run
  gpufleet.cluster.run_step:
    step: plan
  run_once: true

- name: Refuse the run
  ansible.builtin.import_tasks: verdict.yml
  any_errors_fatal: true
