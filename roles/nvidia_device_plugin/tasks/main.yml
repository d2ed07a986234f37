---
# Imported, its run_once tasks would follow the role's `when` on the play's first host.
- name: Install the plugin
  ansible.builtin.include_tasks: run.yml
