---
__nvidia_driver_host: "{{ lookup('gpufleet.cluster.run', 'host') }}"
__nvidia_driver_work: "{{ __nvidia_driver_host.work.driver }}"
