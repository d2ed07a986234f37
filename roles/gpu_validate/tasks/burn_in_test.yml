---
# In the roll, which has drained the node.
- name: Test the cards
  gpufleet.cluster.gpu_burn_in:
    state: tested
  register: __gpu_burn_in_trial
