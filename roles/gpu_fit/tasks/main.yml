---
# Imported, its run_once tasks would follow the role's `when` on the play's first host.
- name: Answer
  ansible.builtin.include_tasks: run.yml
