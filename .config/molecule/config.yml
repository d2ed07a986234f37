---
prerun: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventory
        - --diff # without it, a preview stops after its plan
  cfg:
    defaults:
      display_skipped_hosts: false
      callback_result_format: yaml
  playbooks:
    create: ../shared/create.yml
    destroy: ../shared/destroy.yml
scenario:
  test_sequence: [create, prepare, check, converge, idempotence, verify, destroy]
