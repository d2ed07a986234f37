---
__gpu_all_parts: [driver, toolkit, mig, plugin]
__gpu_parts: "{{ __gpu_wanted_parts | default(__gpu_all_parts) }}"
__gpu_uses_cluster: "{{ 'plugin' in __gpu_parts }}"
__gpu_planned: "{{ __gpu_plan.hosts[inventory_hostname] }}"
# For downloads. With no gpu_proxy, the node's own environment counts.
__gpu_proxy: "{{ gpu_proxy | default('', true) | trim }}"
__gpu_proxies: >-
  {{ {'http_proxy': __gpu_proxy, 'https_proxy': __gpu_proxy, 'no_proxy': gpu_no_proxy | default('', true)} if __gpu_proxy else {} }}
