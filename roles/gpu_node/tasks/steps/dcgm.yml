---
- name: Wait until no other program is changing packages
  gpufleet.cluster.package_locks:

# From the repositories that the node has. Adding NVIDIA's could replace a driver that came from the distribution.
- name: Install DCGM
  ansible.builtin.package:
    name: "{{ __gpu_node_host.dcgm_packages }}"
    use: "{{ __gpu_node_host.package_manager }}"
    update_cache: true
  environment: "{{ __gpu_node_proxies | combine({'NEEDRESTART_SUSPEND': '1'}) }}"
