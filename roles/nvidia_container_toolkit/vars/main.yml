---
__nvidia_container_toolkit_host: "{{ lookup('gpufleet.cluster.run', 'host') }}"
__nvidia_container_toolkit_work: "{{ __nvidia_container_toolkit_host.work.toolkit }}"
