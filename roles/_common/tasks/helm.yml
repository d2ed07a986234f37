---
- name: Run Helm on the controller
  delegate_to: localhost
  run_once: true
  when: __gpu_helm_work.releases | length > 0
  vars:
    # These outrank whatever the inventory sets for all hosts.
    ansible_become: false
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    __gpu_helm_download: "{{ __gpu_helm_work.download }}"
  block:
    - name: Fetch helm
      when: __gpu_helm_download is not none
      block:
        - name: Make a folder for helm
          ansible.builtin.file:
            path: "{{ __gpu_helm_download.folder }}"
            state: directory
            mode: "0700"

        - name: Download helm and check its checksum
          ansible.builtin.get_url:
            url: "{{ __gpu_helm_download.url }}"
            checksum: "{{ __gpu_helm_download.checksum }}"
            dest: "{{ __gpu_helm_download.folder }}/helm.tar.gz"
            mode: "0600"

        - name: Unpack helm
          ansible.builtin.unarchive:
            src: "{{ __gpu_helm_download.folder }}/helm.tar.gz"
            dest: "{{ __gpu_helm_download.folder }}"
            remote_src: true

    - name: Install, upgrade or remove the releases
      kubernetes.core.helm:
        release_name: "{{ item.name }}"
        release_state: "{{ 'present' if 'chart_ref' in __gpu_helm_arguments else 'absent' }}"
        release_namespace: "{{ __gpu_helm_arguments.release_namespace }}"
        chart_ref: "{{ __gpu_helm_arguments.chart_ref | default(omit) }}"
        chart_repo_url: "{{ __gpu_helm_arguments.chart_repo_url | default(omit) }}"
        chart_version: "{{ __gpu_helm_arguments.chart_version | default(omit) }}"
        values_files: "{{ __gpu_helm_arguments.values_files | default(omit) }}"
        force_conflicts: "{{ __gpu_helm_arguments.force_conflicts | default(omit) }}"
        server_side: "{{ __gpu_helm_arguments.server_side | default(omit) }}"
        binary_path: "{{ __gpu_helm_arguments.binary_path }}"
        kubeconfig: "{{ __gpu_helm_arguments.kubeconfig | default(omit) }}"
        context: "{{ __gpu_helm_arguments.context | default(omit) }}"
      vars:
        __gpu_helm_arguments: "{{ lookup('ansible.builtin.file', item.arguments) | from_json }}"
      loop: "{{ __gpu_helm_work.releases }}"
      register: __gpu_helm_runs
      no_log: true # the result holds the values
      failed_when: false # the next task reports, without them

    - name: Report Helm's failure
      vars:
        __gpu_helm_failure: "{{ __gpu_helm_runs.results | selectattr('msg', 'defined') | first }}"
      ansible.builtin.fail:
        msg: >-
          Helm failed on the release {{ __gpu_helm_failure.item.name }}.
          Check the variables for its chart, repository, version and values.
          {{ __gpu_helm_failure.stderr | default(__gpu_helm_failure.msg) | regex_replace('://[^/@ ]+@', '://') }}
      when: __gpu_helm_runs.results | selectattr('msg', 'defined') | length > 0
