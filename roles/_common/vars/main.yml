---
__gpu_all_parts: [driver, toolkit, mig, plugin]
__gpu_parts: "{{ __gpu_wanted_parts | default(__gpu_all_parts) }}"
__gpu_is_site: "{{ __gpu_site_tags is defined }}"
# Whatever its tags, site.yml asks the cluster before it disturbs a node.
__gpu_uses_cluster: "{{ __gpu_is_site or 'plugin' in __gpu_parts }}"
__gpu_planned: "{{ __gpu_plan.hosts[inventory_hostname] }}"
# Those of this collection, Kubespray and k3s-ansible.
__gpu_control_plane: >-
  {{ groups.control_plane | default([]) + groups.kube_control_plane | default([])
     + (groups.server | default([]) if groups.k3s_cluster is defined else []) }}
# For downloads. With no gpu_proxy, the node's own environment counts.
__gpu_proxy: "{{ gpu_proxy | default('', true) | trim }}"
__gpu_proxies: >-
  {{ {'http_proxy': __gpu_proxy, 'https_proxy': __gpu_proxy, 'no_proxy': gpu_no_proxy | default('', true)} if __gpu_proxy else {} }}
