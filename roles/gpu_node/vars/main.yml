---
__gpu_node_host: "{{ lookup('gpufleet.cluster.run', 'host') }}"
__gpu_node_steps: "{{ query('gpufleet.cluster.run', 'steps') }}"
# For downloads. With no gpu_proxy, the node's own environment counts.
__gpu_node_proxy: "{{ gpu_proxy | default('', true) | trim }}"
__gpu_node_proxies: >-
  {{ {'http_proxy': __gpu_node_proxy, 'https_proxy': __gpu_node_proxy, 'no_proxy': gpu_no_proxy | default('', true)}
     if __gpu_node_proxy else {} }}
