---
__gpu_rdma_host: "{{ lookup('gpufleet.cluster.run', 'host') }}"
__gpu_rdma_work: "{{ __gpu_rdma_host.work.rdma }}"
