---
# For `promtool test rules`. The alerts on a metrics file's content are tested with a real file, in test_prometheus.py.
rule_files: [../../roles/gpu_validate/files/gpu-alerts.yml]
tests:
  - name: A result grows stale, even when its file is gone
    interval: 1m
    input_series:
      - {series: 'gpufleet_validation_timestamp_seconds{instance="stopped"}', values: 0x30}
      - {series: 'gpufleet_validation_timestamp_seconds{instance="running", pod="old"}', values: 0x5}
      - {series: 'gpufleet_validation_timestamp_seconds{instance="running", pod="new"}', values: 0+60x180}
    alert_rule_test:
      - {eval_time: 119m, alertname: GpuValidationStale, exp_alerts: []}
      - eval_time: 3h
        alertname: GpuValidationStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: stopped}
            exp_annotations: {summary: The last GPU validation ended 3h 0m 0s ago.}

  - name: A GPU vanishes, which is not the same as an exporter that is away or a GPU that changes pods
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="a", UUID="GPU-0", pod="first"}', values: 40x10 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="a", UUID="GPU-0", pod="second"}', values: _x10 40x50}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="a", UUID="GPU-1"}', values: 40x10 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="away", UUID="GPU-2"}', values: 40x10 stale}
    alert_rule_test:
      - {eval_time: 13m, alertname: GpuStoppedReporting, exp_alerts: []}
      - eval_time: 30m
        alertname: GpuStoppedReporting
        exp_alerts:
          - exp_labels: {severity: critical, Hostname: a, UUID: GPU-1}
            exp_annotations: {summary: GPU-1 on a is no longer reported.}

  - name: A hardware Xid fires for an hour, and an application's not at all
    interval: 1m
    input_series:
      - series: DCGM_FI_DEV_XID_ERRORS{hostname="a", UUID="GPU-0", gpu="0", err_code="0", err_msg="No Error"}
        values: 0x10 stale
      - series: DCGM_FI_DEV_XID_ERRORS{hostname="a", UUID="GPU-0", gpu="0", err_code="79", err_msg="GPU has fallen off the bus"}
        values: _x10 79x120
      - {series: 'DCGM_FI_DEV_XID_ERRORS{hostname="a", UUID="GPU-1", gpu="1", err_code="31"}', values: 31x130}
      - series: DCGM_FI_DEV_XID_ERRORS{hostname="a", UUID="GPU-2", gpu="2", err_code="109", err_msg="Context Switch Timeout"}
        values: _x10 109x120
    alert_rule_test:
      - {eval_time: 5m, alertname: GpuXidError, exp_alerts: []}
      - eval_time: 15m
        alertname: GpuXidError
        exp_alerts:
          - exp_labels: {severity: critical, hostname: a, UUID: GPU-0, gpu: "0", err_code: "79", err_msg: GPU has fallen off the bus}
            exp_annotations: {summary: "GPU 0 on a had Xid 79: GPU has fallen off the bus."}
          - exp_labels: {severity: critical, hostname: a, UUID: GPU-2, gpu: "2", err_code: "109", err_msg: Context Switch Timeout}
            exp_annotations: {summary: "GPU 2 on a had Xid 109: Context Switch Timeout."}
      - {eval_time: 2h, alertname: GpuXidError, exp_alerts: []}

  - name: Only a GPU that a pod holds and never uses is idle, however the scrape names the pod
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="0", namespace="jobs", pod="notebook"}', values: 0x90}
      - series: >-
          DCGM_FI_PROF_GR_ENGINE_ACTIVE{Hostname="b", gpu="1", GPU_I_ID="3",
          namespace="gpu", pod="dcgm-exporter-x", exported_namespace="jobs", exported_pod="mig"}
        values: 0x90
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="1", namespace="jobs", pod="bursts"}', values: 0x40 90 0x50}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="a", gpu="2"}', values: 0x90}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="b", gpu="0", namespace="gpu", pod="dcgm-exporter-x"}', values: 0x90}
    alert_rule_test:
      - {eval_time: 50m, alertname: GpuAllocatedButIdle, exp_alerts: []}
      - eval_time: 80m
        alertname: GpuAllocatedButIdle
        exp_alerts:
          - exp_labels: {severity: info, Hostname: a, gpu: "0", namespace: jobs, pod: notebook}
            exp_annotations: {summary: jobs/notebook has left GPU 0 on a idle for an hour.}
          - exp_labels: {severity: info, Hostname: b, gpu: "1", GPU_I_ID: "3", namespace: jobs, pod: mig}
            exp_annotations: {summary: jobs/mig has left GPU 1 on b idle for an hour.}
