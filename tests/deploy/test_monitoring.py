"""The Prometheus rules and the Grafana dashboards: promtool, a live Prometheus, and Grafana's schema."""

import contextlib
import itertools
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import Node
from monitoring.servers import run_prometheus, serve_recording

FIXTURES = Path(__file__).resolve().parent / "monitoring"
ROOT = FIXTURES.parents[2]
RULES = ROOT / "deploy/prometheus"
NODE_MODULES = ROOT / ".tools/grafana/node_modules"
RECORDING = FIXTURES / "h100.prom"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "deploy/grafana").glob("*.json"))}
PANELS = {
    f"{name}: {panel['title']}": panel for name, board in DASHBOARDS.items() for panel in board["panels"] if panel["type"] != "row"
}
ALERTS = [rule for group in yaml.safe_load((RULES / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
# Simulated GPUs run no reproducers, and have no speed or sensors.
REAL_ONLY = re.compile(r"gpusoak_(reproducer|throughput|throttled|ecc|remapped|pcie|power|utilization|memory_used|\w*(celsius|hertz))")

LINKS_AND_WARNINGS = re.compile(r"gpusoak_(link_|health_warning)")

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs prometheus and promtool"
)
needs_schema = pytest.mark.skipif(
    not (shutil.which("node") and (NODE_MODULES / "@grafana/schema").exists()), reason="needs node and @grafana/schema"
)


def run(*command, folder=None):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300, check=False)
    return result.returncode, result.stdout + result.stderr


@needs_prometheus
@pytest.mark.parametrize("name", ["prometheus.yml", "large-fleet.yml"])
def test_the_example_configuration_and_its_rules_are_valid(name):
    code, output = run("promtool", "check", "config", "--lint-fatal", RULES / name)
    assert code == 0, output


@needs_prometheus
@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("*_test.yml")))
def test_rules(name):
    code, output = run("promtool", "test", "rules", FIXTURES / name)
    assert code == 0, output


@pytest.mark.parametrize("rule", ALERTS, ids=lambda rule: rule["alert"])
def test_each_alert_has_a_runbook_entry_and_ignores_reproducers(rule):
    base, _, section = rule["annotations"]["runbook"].partition("#")
    assert base == ALERTS[0]["annotations"]["runbook"].partition("#")[0] and section == rule["alert"].lower()
    assert f"\n### {rule['alert']}\n" in (ROOT / "docs/monitoring.md").read_text()
    assert "reproducer" not in rule["expr"]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """Watches a simulated node with a faulty GPU, one with bad links, a recording of a real one, and a stopped daemon."""
    with contextlib.ExitStack() as cleanup:
        node = Node(tmp_path_factory.mktemp("faulty"), cleanup)
        faulty = node.start(
            f"serve --simulate 2 --expect-gpus 3 --kernels rmsd,fp32 {node.scenario(gpu0={'xids': [13], 'readings': {'recovery_action': 0}})}"
            " --inject fault=bitflip,gpu=1,sm=17,rate=0.5"
        )
        stopped = Node(tmp_path_factory.mktemp("stopped"), cleanup).start("serve --simulate 1 --kernels rmsd")
        node = Node(tmp_path_factory.mktemp("links"), cleanup)
        narrow = node.scenario(gpu2={"readings": {"pcie_width": 8}})
        links = node.start(f"serve --simulate 3 --kernels rmsd,peer_copy --duty 10% {narrow} --inject fault=bitflip,link=0-1")
        ports = {"faulty": faulty.port, "links": links.port, "stopped": stopped.port}
        ports["recorded"] = cleanup.enter_context(serve_recording(RECORDING))
        folder = tmp_path_factory.mktemp("prometheus")
        site_rules = folder / "runbook.yml"
        site_rules.write_text(re.search(r"```yaml\n(groups:.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL)[1])
        server = cleanup.enter_context(run_prometheus(RULES / "prometheus.yml", [site_rules], folder, ports))
        server.wait_for('instance:gpusoak_last_seen:timestamp_seconds{job="stopped"}')
        stopped.finish(signal.SIGTERM)
        server.wait_for('gpu:gpusoak_failures_per_trial:ratio_rate1d{job="faulty"} > 0')
        server.wait_for('gpusoak_xids_total{job="faulty"}')
        server.wait_for('count_over_time(gpusoak_build_info{job="recorded"}[5m]) > 1')
        server.wait_for('gpusoak_link_failures_total{job="links"} > 0')
        server.wait_for('gpusoak_health_warning{job="links"} == 1')
        server.wait_for('gpu:gpusoak_exposure_seconds:increase7d{job="faulty"}')
        yield server


def firing(prometheus, name, job):
    """All of the job's firing alerts, once this one is among them."""
    prometheus.wait_for(f'ALERTS{{alertname="{name}", job="{job}", alertstate="firing"}}')
    return [alert for alert in prometheus.get("alerts")["alerts"] if alert["state"] == "firing" and alert["labels"]["job"] == job]


@needs_prometheus
def test_the_faulty_gpu_alone_raises_the_alert(prometheus):
    [alert] = firing(prometheus, "GpusoakGpuFailed", "faulty")
    [(card, _)] = prometheus.query('gpusoak_gpu_info{job="faulty", gpu="1"}')
    expected = {"gpu": "1", "reason": "mismatch", "serial": card["serial"], "simulated": "true", "injected": "true"}
    assert expected.items() <= alert["labels"].items()
    assert card["serial"] in alert["annotations"]["summary"] and "mismatch" in alert["annotations"]["summary"]
    assert alert["annotations"]["runbook"] == "https://wiki.example.org/gpusoak/monitoring#gpusoakgpufailed"


@needs_prometheus
def test_the_faulty_link_alone_raises_the_alert_and_its_ends_are_unfit(prometheus):
    firing(prometheus, "GpusoakGpuUnfit", "links")
    alerts = firing(prometheus, "GpusoakLinkErrors", "links")
    assert sorted(each["labels"]["gpu"] for each in alerts if each["labels"]["alertname"] == "GpusoakGpuUnfit") == ["0", "1"]
    [alert] = [each for each in alerts if each["labels"]["alertname"] != "GpusoakGpuUnfit"]
    assert {"gpu": "0", "peer": "1", "simulated": "true", "injected": "true"}.items() <= alert["labels"].items()


@needs_prometheus
@pytest.mark.parametrize(
    ("alert", "expected"),
    [
        ("GpusoakDaemonDown", {"job": "stopped", "simulated": "true", "injected": "false"}),
        ("GpusoakGpuMissing", {"job": "faulty", "cause": "missing", "simulated": "true", "injected": "true"}),
        ("GpusoakHealthWarning", {"job": "links", "gpu": "2", "code": "pcie_width", "simulated": "true"}),
    ],
)
def test_alerts_that_wait_start_waiting(prometheus, alert, expected):
    [(labels, _)] = prometheus.wait_for(f'ALERTS{{alertname="{alert}", job="{expected["job"]}"}}')
    assert expected.items() <= labels.items()


@needs_prometheus
def test_the_rules_read_only_series_that_the_daemon_exports(prometheus):
    """promtool's tests would pass with a metric or a label value that the daemon has since renamed."""
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert [rule["lastError"] for rule in rules if rule["health"] == "err"] == []
    selectors = {found for rule in rules for found in re.findall(r"(?<![:\w])gpusoak_\w+(?:\{\w+=[^}]*\})?", rule["query"])}
    assert "gpusoak_gpu_failed" in selectors
    for selector in selectors:
        choices = re.fullmatch(r'(.*)=~"(.*)"\}', selector)
        for each in [f'{choices[1]}="{value}"}}' for value in choices[2].split("|")] if choices else [selector]:
            assert prometheus.query(each), each


@needs_prometheus
def test_the_relabelling_keeps_under_800_series_and_what_the_alerts_and_the_fleet_dashboard_read(node):
    readings = {f"gpu{index}": {"readings": {"recovery_action": 0}} for index in range(8)}
    daemon = node.start(f"serve --simulate 8 --kernels fp32,peer_copy,peer_access --duty 10% {node.scenario(**readings)}")
    with run_prometheus(RULES / "large-fleet.yml", [], node.folder, {"large": daemon.port}) as server:
        server.wait_for("count(gpusoak_link_failures_total) == 112")
        server.wait_for("count(gpu:gpusoak_trials:rate5m > 0) == 8")
        [(_, series)] = server.query('count({__name__=~"gpusoak_.*", pipe=""})')
        kept = set(server.get("label/__name__/values"))
    pipes = {row["pipe"] for row in node.json("list --instructions", 0)["instructions"]}
    assert series + 8 * len(pipes) < 800
    read = set(re.findall(r"(?<![:\w])gpusoak_\w+", json.dumps([ALERTS, DASHBOARDS["fleet"]])))
    exported = {f"gpusoak_{name}" for name, _, _ in daemon.scrape().samples}
    # The dashboard takes the worst ratio of a GPU in its place.
    assert read & exported - kept == {"gpusoak_failure_ratio"}
    [rule] = yaml.safe_load((RULES / "large-fleet.yml").read_text())["scrape_configs"][0]["metric_relabel_configs"]
    assert all(re.fullmatch(rule["regex"], name) for name in read - exported)


def fill_in(prometheus, expression, job):
    """Sets the dashboard's variables so that it shows only this job's node."""
    [(labels, _)] = prometheus.query(f'up{{job="{job}"}}')
    values = {"job": job, "instance": labels["instance"], "gpu": ".+", "__rate_interval": "5m"}
    return re.sub(r"\$(\w+)", lambda found: values[found[1]], expression)


def answer(prometheus, target):
    # No simulated link fails to start, so that query is asked for the working ones.
    expression = re.sub(r"(gpusoak_link_unavailable\{.*\}) > 0", r"\1", target["expr"])
    job = "links" if LINKS_AND_WARNINGS.search(expression) else "recorded" if REAL_ONLY.search(expression) else "faulty"
    return prometheus.query(fill_in(prometheus, expression, job), target.get("instant", False))


def columns_used(panel):
    for step in panel.get("transformations", []):
        options = step["options"]
        yield from options.get("renameByName", {})
        yield from options.get("excludeByName", {})
        yield from (options[key] for key in ("rowField", "columnField", "valueField") if key in options)


@needs_prometheus
@pytest.mark.parametrize("title", PANELS)
def test_every_query_returns_data_with_the_labels_that_its_panel_shows(prometheus, title):
    targets = PANELS[title]["targets"]
    columns = {"Time"}
    for target in targets:
        series = answer(prometheus, target)
        assert series, target["expr"]
        labels = {name for own, _ in series for name in own}
        assert set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))) <= labels
        columns |= {*labels, "Value" if len(targets) == 1 else f"Value #{target['refId']}"}
    assert set(columns_used(PANELS[title])) <= columns


@needs_prometheus
def test_the_dashboards_point_at_the_faulty_gpu_and_sm(prometheus):
    prometheus.wait_for('gpusoak_gpu_failed{job="faulty"} == 1')
    prometheus.wait_for('gpusoak_last_pass_timestamp_seconds{job="faulty", gpu="0"} > 0')
    ranks = answer(prometheus, PANELS["fleet: GPUs, worst first"]["targets"][0])
    assert {labels["gpu"]: (rank, labels.get("reason")) for labels, rank in ranks} == {"0": (0, None), "1": (4, "mismatch")}
    prometheus.wait_for('gpusoak_suspect_sm{job="faulty"}')
    for title in ("node: Wrong tiles by SM", "node: Suspect SMs", "fleet: Suspect SMs"):
        [(labels, _)] = answer(prometheus, PANELS[title]["targets"][0])
        assert (labels["gpu"], labels["sm"]) == ("1", "17")
    assert [count for _, count in answer(prometheus, PANELS["fleet: Unfit for jobs"]["targets"][0])] == [1]


@needs_prometheus
def test_the_dashboards_point_at_the_faulty_link_and_the_narrow_slot(prometheus):
    def rows(title, *names):
        return {tuple(labels[name] for name in names) for labels, _ in answer(prometheus, PANELS[title]["targets"][0])}

    assert rows("node: Link failures", "gpu", "peer") == rows("fleet: Links with failures", "gpu", "peer") == {("0", "1")}
    assert rows("node: Health warnings", "gpu", "code") == rows("fleet: Health warnings", "gpu", "code") == {("2", "pcie_width")}
    prometheus.wait_for('count(gpusoak_link_bandwidth_bytes_per_second{job="links"}) == 6')
    assert rows("node: Link bandwidth", "gpu", "peer") == set(itertools.permutations("012", 2))


@needs_prometheus
@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_variable_is_defined_and_has_values(prometheus, name):
    variables = DASHBOARDS[name]["templating"]["list"]
    used = set(re.findall(r"\$\{?([a-z]+)", json.dumps(DASHBOARDS[name])))
    assert used == {variable["name"] for variable in variables}
    for query in [variable["query"] for variable in variables if variable["type"] == "query"]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", fill_in(prometheus, query, "faulty")).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": selector}), query


@needs_schema
def test_the_dashboards_fit_grafanas_schema_and_damaged_ones_do_not(tmp_path):
    texts = {name: json.dumps(board, indent=1) for name, board in DASHBOARDS.items()}
    damages = {
        "missing_key": ('"schemaVersion": 39,', ""),
        "wrong_type": ('"w": 24', '"w": "24"'),
        "unknown_key": ('"unit"', '"units"'),
        "unknown_panel": ('"timeseries"', '"graph"'),
        "unknown_option": ('"showHeader"', '"showHeaders"'),
        "unknown_enum_value": ('"drawStyle": "line"', '"drawStyle": "lines"'),
    }
    texts |= {name: texts["fleet"].replace(*damage, 1) for name, damage in damages.items()}
    # As a literal, unlike an imported file, the JSON may have no key that the type lacks.
    for name, text in texts.items():
        (tmp_path / f"{name}.ts").write_text(f'import type {{ Dashboard }} from "./types";\nconst board: Dashboard = {text};\n')
    shutil.copy(FIXTURES / "dashboard_types.ts", tmp_path / "types.ts")
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    flags = "--noEmit --strict --skipLibCheck --lib es2020 --module preserve --moduleResolution bundler".split()
    _, output = run("node", NODE_MODULES / "typescript/bin/tsc", *flags, *(f"{name}.ts" for name in texts), folder=tmp_path)
    assert set(re.findall(r"^(\S+)\.ts\(\d+,\d+\): error", output, re.MULTILINE)) == set(damages), output
