---
DOCUMENTATION:
  name: run
  short_description: Internal lookup by which the collection's playbooks ask their run what comes next
  version_added: 0.2.0
  author: gpufleet.cluster maintainers (!UNKNOWN)
  description:
    - Gives the hosts of a play, the next steps of a host's turn, and what its tasks need to know.
    - This is internal to the collection's playbooks and roles. Use those instead.
  options:
    _terms:
      description: The question.
      required: true
    playbook:
      description: Fail if this playbook was named on the command line, and has not come to a verdict.
      type: str

EXAMPLES: |
  # Do not call gpufleet.cluster.run yourself. This playbook uses it.
  - name: Set up the GPU nodes
    ansible.builtin.import_playbook: gpufleet.cluster.site

RETURN:
  _raw:
    description: The answer.
    type: list
