---
# No reload of systemd follows: the file is for the next boot, and a reload can take the GPUs from running containers.
- name: Have kubelet's unit turn swap off first
  gpufleet.cluster.managed_files:
    files: "{{ __kubeadm_cluster_work.details.swap_files }}"
  when: "'swap-at-boot' in __kubeadm_cluster_work.steps"

- name: Turn swap off
  when: "'swap' in __kubeadm_cluster_work.steps"
  block:
    - name: Comment swap out in fstab
      ansible.builtin.replace:
        path: /etc/fstab
        regexp: ^([ \t]*[^#\s]\S*[ \t]+\S+[ \t]+swap([ \t].*)?)$
        replace: '# \1'

    - name: Turn swap off now
      ansible.builtin.command:
        argv: [swapoff, --all]
      changed_when: true

    - name: Wait for the API server, which swap may have kept from starting
      ansible.builtin.command:
        argv: "{{ __kubeadm_cluster_kubectl + ['get', '--raw=/readyz', '--request-timeout=5s'] }}"
      environment: "{{ __kubeadm_cluster_no_proxy }}"
      register: __kubeadm_cluster_readyz
      until: __kubeadm_cluster_readyz is succeeded
      retries: 60
      delay: 3
      changed_when: false
      when: inventory_hostname == __kubeadm_cluster_first and 'init' not in __kubeadm_cluster_work.steps
