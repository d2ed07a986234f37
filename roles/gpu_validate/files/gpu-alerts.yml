---
# Alert rules for Prometheus, described in docs/reports.md.
groups:
  - name: gpufleet-validation
    rules:
      - alert: GpuLost
        expr: gpufleet_cards_expected - gpufleet_cards_found > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} has lost {{ $value }} of its cards."

      - alert: GpuCapacityDrift
        expr: gpufleet_resource_found != gpufleet_resource_expected
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} offers {{ $value }} of {{ $labels.resource }}, which is not what it must."

      - alert: GpuValidationFailed
        expr: gpufleet_findings{severity="error"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} fails validation with {{ $labels.id }}."

      # nvidia.com/gpu is a whole card on one node and a share of one on the next, so a plain sum means nothing.
      - record: gpufleet:resource_found:sum
        expr: |
          sum by (resource, unit, model, profile, shares) (
            gpufleet_resource_found
            * ignoring (unit, model, profile, shares) group_left (unit, model, profile, shares)
            gpufleet_resource_info{unit!="unknown"}
          )

      # The range keeps this firing for a week after the file is gone.
      - alert: GpuValidationStale
        expr: time() - max without (pod) (last_over_time(gpufleet_validation_timestamp_seconds[1w])) > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last GPU validation ended {{ $value | humanizeDuration }} ago."

  # dcgm-exporter names the node in Hostname up to 4.8.2, and in hostname after that.
  - name: gpufleet-dcgm
    rules:
      # A node whose exporter is away, as during a driver change, has lost nothing.
      - alert: GpuStoppedReporting
        expr: |
          (
            group by (Hostname, hostname, UUID) (last_over_time(DCGM_FI_DEV_GPU_TEMP[6h]))
            unless on (UUID) DCGM_FI_DEV_GPU_TEMP
          )
          and on (Hostname, hostname) DCGM_FI_DEV_GPU_TEMP
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.UUID }} on {{ $labels.Hostname }}{{ $labels.hostname }} is no longer reported."

      # The gauge keeps the last Xid for good, so only a code that is new within the hour counts. The codes left out
      # are an application's faults, for which the device plugin does not mark a GPU unhealthy either.
      - alert: GpuXidError
        expr: |
          max by (Hostname, hostname, UUID, gpu, err_code, err_msg) (
            DCGM_FI_DEV_XID_ERRORS{err_code!~"13|31|43|45|68"} > 0
            unless on (UUID, err_code) DCGM_FI_DEV_XID_ERRORS offset 1h
          )
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} had Xid {{ $value }}: {{ $labels.err_msg }}."

      # MIG instances have no GPU_UTIL, and GeForce cards no GR_ENGINE_ACTIVE.
      - record: gpufleet:gpu_busy:ratio
        expr: DCGM_FI_PROF_GR_ENGINE_ACTIVE or DCGM_FI_DEV_GPU_UTIL / 100

      # Unless the scrape honours labels, pod is the exporter's own, and the workload's is exported_pod.
      - alert: GpuAllocatedButIdle
        expr: |
          max by (Hostname, hostname, UUID, gpu, GPU_I_ID, namespace, pod) (
            label_replace(
              label_replace(gpufleet:gpu_busy:ratio{exported_pod!=""}, "pod", "$1", "exported_pod", "(.+)"),
              "namespace", "$1", "exported_namespace", "(.+)"
            )
            or gpufleet:gpu_busy:ratio{exported_pod="", pod!="", pod!~".*dcgm-exporter.*"}
          ) < 0.01
        for: 1h
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }} has left GPU {{ $labels.gpu }}
            on {{ $labels.Hostname }}{{ $labels.hostname }} idle for an hour.
