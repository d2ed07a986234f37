---
- name: Install the packages
  ansible.builtin.include_role:
    name: gpufleet.cluster._common
    tasks_from: packages
  vars:
    __gpu_part: kubernetes
    __gpu_part_work: "{{ __kubeadm_cluster_work }}"
  when: "'install' in __kubeadm_cluster_work.steps"

- name: Write the kernel's settings
  gpufleet.cluster.managed_files:
    files: "{{ __kubeadm_cluster_work.files }}"

- name: Put the kernel's settings into effect
  ansible.builtin.command:
    argv: "{{ item }}"
  loop:
    - "{{ ['modprobe', '--all'] + __kubeadm_cluster_work.details.modules }}"
    - [sysctl, --ignore, "--load={{ __kubeadm_cluster_work.details.sysctl_file }}"]
  changed_when: true

- name: Set containerd up for Kubernetes
  gpufleet.cluster.kubeadm_step:
    step: runtime

# Also where the config is right, as a run that was cut short may have left it unread.
- name: Start containerd, and kubelet at boot
  ansible.builtin.systemd_service:
    name: "{{ item.name }}"
    state: "{{ item.state | default(omit) }}"
    enabled: true
  loop: [{name: containerd, state: restarted}, {name: kubelet}]

- name: Load the images
  ansible.builtin.command:
    argv: [ctr, --namespace, k8s.io, images, import, "{{ item }}"]
  loop: "{{ __kubeadm_cluster_work.details.image_archives }}"
  changed_when: true
