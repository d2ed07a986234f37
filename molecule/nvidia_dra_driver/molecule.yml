---
ansible:
  env:
    LAB_NODES: control gpu-a100
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/inventory
        - --limit=localhost,control,gpu-a100
        - --extra-vars=gpu_stack=dra gpu_replicas=1 nvidia_driver_source=nvidia nvidia_driver_branch=580
