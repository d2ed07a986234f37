---
# Fixed figures, read back with kubectl, so that none of the collection's code has a say.
- name: Verify the cluster
  hosts: control
  gather_facts: false
  environment:
    KUBECONFIG: /etc/kubernetes/admin.conf
  vars:
    nodes:
      gpu-t4:
        product: Tesla-T4-SHARED
        offers: {nvidia.com/gpu: "8"}
      gpu-1080ti:
        product: NVIDIA-GeForce-GTX-1080-Ti
        offers: {nvidia.com/gpu: "4"}
      gpu-a100:
        product: NVIDIA-A100-SXM4-40GB
        offers: {nvidia.com/mig-1g.5gb: "8", nvidia.com/mig-2g.10gb: "2", nvidia.com/mig-3g.20gb: "2"}
    # Each sets NVIDIA_VISIBLE_DEVICES, to all unless it says otherwise. Only gpu-a100 has a containerd with CDI.
    pods:
      t4: {node: gpu-t4, asks: {nvidia.com/gpu: 1}, cards: 1, variable: none}
      two-gtx: {node: gpu-1080ti, asks: {nvidia.com/gpu: 2}, cards: 2}
      gtx-with-class: {node: gpu-1080ti, asks: {nvidia.com/gpu: 1}, class: nvidia, cards: 1}
      mig: {node: gpu-a100, asks: {nvidia.com/mig-2g.10gb: 1}, cards: 1, instances: [2g.10gb]}
      mig-with-class: {node: gpu-a100, asks: {nvidia.com/mig-1g.5gb: 1}, class: nvidia, cards: 1, instances: [1g.5gb]}
      nothing-on-gtx: {node: gpu-1080ti, cards: 0}
      nothing-on-gtx-with-class: {node: gpu-1080ti, class: nvidia, cards: 0}
      nothing-on-a100: {node: gpu-a100, cards: 0}
      nothing-on-a100-with-class: {node: gpu-a100, class: nvidia, cards: 0}
  tasks:
    - name: Read the Nodes
      ansible.builtin.command: kubectl get node {{ item }} -o json
      loop: "{{ nodes | list }}"
      register: read
      changed_when: false

    - name: Check their resources and products
      ansible.builtin.assert:
        that:
          - offered | rejectattr('value', 'eq', '0') | items2dict == nodes[item.item].offers
          - node.metadata.labels['nvidia.com/gpu.product'] == nodes[item.item].product
      vars:
        node: "{{ item.stdout | from_json }}"
        offered: "{{ node.status.allocatable | dict2items | selectattr('key', 'match', 'nvidia') }}"
      loop: "{{ read.results }}"
      loop_control:
        label: "{{ item.item }}"

    - name: Start three jobs on the one T4, and the pods that list their cards
      ansible.builtin.command:
        cmd: kubectl apply -f -
        stdin: |
          {{ lookup('ansible.builtin.file', '../../examples/three-jobs.yml') }}
          {{ lookup('ansible.builtin.template', 'pods.yml.j2') }}
      changed_when: true

    - name: See all three run at once, each with the card
      ansible.builtin.command: kubectl logs --selector app=three-jobs
      register: logs
      until: logs.stdout_lines | select('search', 'Tesla T4') | length == 3
      retries: 30
      delay: 1
      changed_when: false

    - name: Wait for the others to end
      ansible.builtin.command: kubectl wait pod --selector app=which-cards --for=jsonpath={.status.phase}=Succeeded --timeout=60s
      changed_when: false

    - name: Read what they saw
      ansible.builtin.command: kubectl logs --selector app=which-cards --prefix --tail=-1
      register: seen
      changed_when: false

    - name: Check that each saw what it asked for, and no more
      ansible.builtin.assert:
        that:
          - lines | select('search', '] GPU ') | length == item.value.cards
          - lines | select('search', '] file ') | length == item.value.cards
          - lines | map('regex_findall', ' MIG (\\S+) ') | flatten == item.value.instances | default([])
        fail_msg: "{{ lines }}"
      vars:
        lines: "{{ seen.stdout_lines | select('search', '/' ~ item.key ~ '/') }}"
      loop: "{{ pods | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
