# Each reason that needs a person has an alert, and a doubt that passes raises none.
rule_files:
  - ../../../deploy/prometheus/recording.yml
  - ../../../deploy/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", serial="S0", simulated="false", injected="false"}', values: 1x30}
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G1", gpu="1", serial="S1", simulated="false", injected="false"}', values: 1x30}
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G2", gpu="2", serial="S2", simulated="false", injected="false"}', values: 1x30}
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G3", gpu="3", serial="S3", simulated="false", injected="false"}', values: 1x30}
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G4", gpu="4", serial="S4", simulated="false", injected="false"}', values: 1x30}
      - {series: 'gpusoak_gpu_unwatched{instance="a", UUID="G0"}', values: 1x30}
      - {series: 'gpusoak_last_trial_timestamp_seconds{instance="a", UUID="G0"}', values: 0x30}
      - {series: 'gpusoak_gpu_inconclusive{instance="a", UUID="G1", reason="needs_reset"}', values: 1x30}
      - {series: 'gpusoak_gpu_inconclusive{instance="a", UUID="G2", reason="unresolved"}', values: 1x30}
      - {series: 'gpusoak_gpu_inconclusive{instance="a", UUID="G3", reason="unresolved"}', values: 0x12 1x3 0x15}
      - {series: 'gpusoak_gpu_inconclusive{instance="a", UUID="G3", reason="state_lost"}', values: 1x30}
      - {series: 'gpusoak_state_saved{instance="a", UUID="G4"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: GpusoakTestingStalled, exp_alerts: []}
      - eval_time: 15m
        alertname: GpusoakGpuUnwatched
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", UUID: G0, serial: S0, simulated: "false", injected: "false", reason: unwatched, severity: warning}
            exp_annotations:
              summary: gpusoak can't read the health of GPU 0 of a, and has stopped testing it.
              runbook: docs/monitoring.md#gpusoakgpuunwatched
      - eval_time: 15m
        alertname: GpusoakGpuNeedsReset
        exp_alerts:
          - exp_labels: {instance: a, gpu: "1", UUID: G1, serial: S1, simulated: "false", injected: "false", reason: needs_reset, severity: warning}
            exp_annotations:
              summary: GPU 1 of a needs a reset.
              runbook: docs/monitoring.md#gpusoakgpuneedsreset
      - eval_time: 15m
        alertname: GpusoakGpuUnresolved
        exp_alerts:
          - exp_labels: {instance: a, gpu: "2", UUID: G2, serial: S2, simulated: "false", injected: "false", reason: unresolved, severity: warning}
            exp_annotations:
              summary: A test hung or went wrong on GPU 2 of a, and the cause is not known yet.
              runbook: docs/monitoring.md#gpusoakgpuunresolved
      - eval_time: 15m
        alertname: GpusoakStateLost
        exp_alerts:
          - exp_labels: {instance: a, simulated: "false", injected: "false", reason: state_lost, severity: warning}
            exp_annotations:
              summary: gpusoak's state file on a is damaged or can't be written. A failed GPU may be forgotten.
              runbook: docs/monitoring.md#gpusoakstatelost
