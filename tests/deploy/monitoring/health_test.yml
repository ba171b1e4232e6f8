# The alerts for health warnings and for links.
rule_files:
  - ../../../deploy/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: each lasting warning is one alert, a setting is only a notice, and a brief warning is neither
    interval: 1m
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", serial="S0", simulated="false", injected="false", driver="580"}', values: 1x40}
      - {series: 'gpusoak_health_warning{instance="a", UUID="G0", gpu="0", code="pcie_width"}', values: 1x9 stale 1x9 0x20}
      - {series: 'gpusoak_health_warning{instance="a", UUID="G0", gpu="0", code="uncorrectable_ecc"}', values: 1x40}
      - {series: 'gpusoak_health_warning{instance="a", UUID="G0", gpu="0", code="low_clock"}', values: 0x7 1x2 0x30}
      - {series: 'gpusoak_health_warning{instance="a", UUID="G0", gpu="0", code="ecc_off"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 4m, alertname: GpusoakHealthWarning, exp_alerts: []}
      - eval_time: 10m
        alertname: GpusoakHealthWarning
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", UUID: G0, serial: S0, simulated: "false", injected: "false", code: pcie_width, severity: warning}
            exp_annotations:
              summary: GPU 0 of a has the health warning "pcie_width".
              runbook: docs/monitoring.md#gpusoakhealthwarning
      - {eval_time: 30m, alertname: GpusoakHealthWarning, exp_alerts: []}
      - eval_time: 30m
        alertname: GpusoakHealthNotice
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", UUID: G0, serial: S0, simulated: "false", injected: "false", code: uncorrectable_ecc, severity: info}
            exp_annotations:
              summary: GPU 0 of a has the health warning "uncorrectable_ecc". Check whether that is expected.
              runbook: docs/monitoring.md#gpusoakhealthnotice

  - name: a link fails in its very first test, misses a scrape, and fails again hours later
    interval: 1m
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G2", gpu="2", serial="S2", simulated="false", injected="false"}', values: 1x200}
      - {series: 'gpusoak_link_failures_total{instance="a", UUID="G2", gpu="2", peer="5", kernel="peer_copy"}', values: _x5 1x24 stale 1x148 2x20}
      - {series: 'gpusoak_link_failures_total{instance="a", UUID="G2", gpu="2", peer="5", kernel="peer_access"}', values: _x5 3x195}
      - {series: 'gpusoak_link_failures_total{instance="a", UUID="G2", gpu="2", peer="6", kernel="peer_copy"}', values: _x5 0x195}
    alert_rule_test:
      - eval_time: 5m
        alertname: GpusoakLinkErrors
        exp_alerts: &wrong_bits
          - exp_labels: {instance: a, gpu: "2", peer: "5", UUID: G2, serial: S2, simulated: "false", injected: "false", severity: warning}
            exp_annotations:
              summary: Data sent from GPU 2 to GPU 5 of a arrived with wrong bits.
              runbook: docs/monitoring.md#gpusoaklinkerrors
      - {eval_time: 1h, alertname: GpusoakLinkErrors, exp_alerts: *wrong_bits}
      - {eval_time: 91m, alertname: GpusoakLinkErrors, exp_alerts: []}
      - {eval_time: 181m, alertname: GpusoakLinkErrors, exp_alerts: *wrong_bits}

  - name: a drill's link failures are not held against the real daemon that follows it
    interval: 1m
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="false", injected="true"}', values: 1x9 stale}
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", simulated="false", injected="false"}', values: _x10 1x20}
      - {series: 'gpusoak_link_failures_total{instance="a", UUID="G0", gpu="0", peer="1", kernel="peer_copy"}', values: 0+1x9 0x20}
    promql_expr_test:
      - expr: count by (injected) (count_over_time(ALERTS{alertname="GpusoakLinkErrors"}[30m]))
        eval_time: 30m
        exp_samples:
          - {labels: '{injected="true"}', value: 1}

  - name: one link can't start, and another starts at its second try
    interval: 1m
    input_series:
      - {series: 'gpusoak_gpu_info{instance="a", UUID="G0", gpu="0", serial="S0", simulated="false", injected="false"}', values: 1x30}
      - {series: 'gpusoak_link_unavailable{instance="a", UUID="G0", gpu="0", peer="1"}', values: 1x30}
      - {series: 'gpusoak_link_unavailable{instance="a", UUID="G0", gpu="0", peer="2"}', values: 1x15 0x15}
    alert_rule_test:
      - {eval_time: 15m, alertname: GpusoakLinkUnavailable, exp_alerts: []}
      - eval_time: 20m
        alertname: GpusoakLinkUnavailable
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", peer: "1", UUID: G0, serial: S0, simulated: "false", injected: "false", severity: warning}
            exp_annotations:
              summary: GPU 0 of a should be able to send data to GPU 1, but can't.
              runbook: docs/monitoring.md#gpusoaklinkunavailable
