# GpusoakGpuNotTested over five days, at one sample an hour. The clock starts at 0.
rule_files:
  - ../../../deploy/prometheus/alerts.yml
evaluation_interval: 1h

tests:
  - name: free, but the last pass is on the first day
    interval: 1h
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G0"}', values: 86400x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="testing"}', values: 0+3600x120}
    alert_rule_test:
      - {eval_time: 4d, alertname: GpusoakGpuNotTested, exp_alerts: []}
      - eval_time: 4d3h
        alertname: GpusoakGpuNotTested
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", UUID: G0, simulated: "true", injected: "false", severity: warning}
            exp_annotations:
              summary: GPU 0 of a has not passed in 3 days, although it was idle for over 6 hours.
              runbook: docs/monitoring.md#gpusoakgpunottested

  - name: a daemon starts on the fourth day and never gets a pass
    interval: 1h
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G0"}', values: _x96 0x24}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="unavailable"}', values: _x96 0+3600x24}
    alert_rule_test:
      - {eval_time: 4d6h, alertname: GpusoakGpuNotTested, exp_alerts: []}
      - eval_time: 4d9h
        alertname: GpusoakGpuNotTested
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", UUID: G0, simulated: "true", injected: "false", severity: warning}
            exp_annotations:
              summary: GPU 0 of a has not passed in 3 days, although it was idle for over 6 hours.
              runbook: docs/monitoring.md#gpusoakgpunottested

  - name: passes keep coming
    interval: 1h
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G0"}', values: 0+3600x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="testing"}', values: 0+3600x120}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[5d])
        eval_time: 5d
        exp_samples: []

  - name: jobs keep GPUs busy, bar a minute an hour
    interval: 1h
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G0"}', values: 0x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="yielded"}', values: 0+3540x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="testing"}', values: 0+60x120}
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G1", gpu="1", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G1"}', values: 86400x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G1", state="paused"}', values: 0x24 3600+3600x95}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G1", state="testing"}', values: 0+3600x24 86400x95}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[5d])
        eval_time: 5d
        exp_samples: []

  - name: a job takes the GPU right after a clear
    interval: 1h
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G0"}', values: 0+3600x96 0x23}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="testing"}', values: 0+3600x96 345600x23}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[5d])
        eval_time: 5d
        exp_samples: []

  - name: another alert covers a node without a driver
    interval: 1h
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G0"}', values: 0x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="unavailable"}', values: 0+3600x120}
      - {series: 'gpusoak_node_problem{instance="a", cause="no_driver"}', values: 1x120}
    alert_rule_test:
      - {eval_time: 5d, alertname: GpusoakGpuNotTested, exp_alerts: []}

  - name: other alerts cover failed and missing GPUs
    interval: 1h
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G0"}', values: 0x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G0", state="unavailable"}', values: 0+3600x120}
      - {series: 'gpusoak_gpu_failed{instance="a", UUID="G0"}', values: 1x120}
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G1", gpu="1", simulated="true", injected="false"}', values: 1x120}
      - {series: 'gpusoak_last_pass_timestamp_seconds{instance="a", UUID="G1"}', values: 0x120}
      - {series: 'gpusoak_gpu_state_seconds_total{instance="a", UUID="G1", state="unavailable"}', values: 0+3600x120}
      - {series: 'gpusoak_gpu_inconclusive{instance="a", UUID="G1", reason="missing"}', values: 1x120}
    alert_rule_test:
      - {eval_time: 5d, alertname: GpusoakGpuNotTested, exp_alerts: []}
