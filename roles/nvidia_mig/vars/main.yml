---
__nvidia_mig_host: "{{ lookup('gpufleet.cluster.run', 'host') }}"
__nvidia_mig_work: "{{ __nvidia_mig_host.work.mig }}"
