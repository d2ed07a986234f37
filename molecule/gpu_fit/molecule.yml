---
# On the light tier: no root, and no lab node.
ansible:
  env:
    KUBECONFIG: ${MOLECULE_EPHEMERAL_DIRECTORY}/kubeconfig
  playbooks:
    create: create.yml
    destroy: destroy.yml
