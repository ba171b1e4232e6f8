"""The Helm chart: against a real API server, with its pods' arguments given to the real binary, and its detector plugin."""

import http.server
import json
import re
import shlex
import shutil
import signal
import socket
import subprocess
import threading

import pytest
import yaml
from harness import BINARY, wait_until
from kubernetes_cluster import CHART, Clients, api_server, operator_definitions

PLUGIN = CHART / "node-problem-detector/check-gpus"
SMALL = {"simulate": 2, "kernels": ["rmsd", "stencil"]}
EVERYTHING = {
    "image": {"repository": "gpusoak", "tag": "1", "pullSecrets": ["pull"]},
    "config": {"expect_gpus": 8},
    "podAnnotations": {"team": "true"},
    "podMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}, "runbookUrl": "https://wiki.example.org/gpusoak"},
    "nodeProblemDetector": {"enabled": True},
    "burnIn": {"node": "gpu-7.rack-2"},
    "nightlyBurnIn": {"enabled": True, "nodes": ["gpu-7.rack-2"], "timeZone": "Europe/Paris"},
}
WORKLOADS = ("DaemonSet", "Job", "CronJob")
NVIDIA_CLASS = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"}
NRI_REQUEST = ("nvidia.cdi.k8s.io/container.gpusoak", "management.nvidia.com/gpu=all")


def need(*tools):
    if missing := [tool for tool in tools if shutil.which(tool) is None]:
        pytest.skip(f"needs {', '.join(missing)}")


@pytest.fixture
def clients(tmp_path):
    need("helm")
    return Clients(tmp_path)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    need("helm", "kubectl", "kube-apiserver", "etcd", "openssl")
    with api_server(tmp_path_factory.mktemp("cluster")) as cluster:
        for definition in operator_definitions():
            cluster.create(definition)
        cluster.create(NVIDIA_CLASS)
        wait_until(lambda: cluster.run("kubectl", "get", "podmonitors,prometheusrules", check=False).returncode == 0, 60, 1)
        yield cluster


def only(objects, kind):
    (found,) = [item for (own_kind, _), item in objects.items() if own_kind == kind]
    return found


def pod_of(objects, kind):
    owner = only(objects, kind)["spec"]["jobTemplate"] if kind == "CronJob" else only(objects, kind)
    return {"apiVersion": "v1", "kind": "Pod", **owner["spec"]["template"]}


def container_of(objects, kind):
    (container,) = pod_of(objects, kind)["spec"]["containers"]
    return container


def command_line(node, objects, kind):
    """The container's arguments, with each volume replaced by a folder of the test's."""
    line = shlex.join(container_of(objects, kind)["args"]).replace("$(NODE_NAME)", "gpu-7")
    for mount in container_of(objects, kind)["volumeMounts"]:
        (volume,) = [volume for volume in pod_of(objects, kind)["spec"]["volumes"] if volume["name"] == mount["name"]]
        if "emptyDir" in volume:
            continue
        folder = node.folder / (volume["hostPath"]["path"].lstrip("/") if "hostPath" in volume else "config")
        folder.mkdir(parents=True, exist_ok=True)
        if "configMap" in volume:
            for name, text in objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (folder / name).write_text(text)
        line = line.replace("=" + mount["mountPath"], f"={folder}")
    node.state = None
    return line


def test_the_api_server_takes_every_object_strictly(cluster):
    objects = cluster.render(**EVERYTHING)
    assert sorted(kind for kind, _ in objects) == ["ConfigMap", "ConfigMap", "CronJob", "DaemonSet", "Job", "NetworkPolicy", "PodMonitor", "PrometheusRule"]
    cluster.create({"apiVersion": "v1", "kind": "List", "items": list(objects.values())}, "--dry-run=server")
    for kind in ("DaemonSet", "PodMonitor"):
        only(objects, kind)["spec"]["misspelt"] = 1
        assert "unknown field" in cluster.create(only(objects, kind), "--dry-run=server", check=False).stderr


def test_a_release_installs_upgrades_and_states_the_race(cluster):
    release = ["soak", CHART, "--namespace=release"]
    notes = cluster.helm("install", *release, "--create-namespace", values={}).stdout
    assert "first half second" in notes and "WARNING" not in notes and "NRI" not in notes
    risky = {"hostPID": False, "config": {"memory": "50%", "hooks": True}}
    assert cluster.helm("upgrade", *release, values=EVERYTHING | risky).stdout.count("WARNING") == 3
    listing = cluster.run("kubectl", "get", "-n", "release", "-o", "name", "daemonsets,jobs").stdout
    assert listing.split() == ["daemonset.apps/soak-gpusoak", "job.batch/soak-gpusoak-burn-in-gpu-7-rack-2"]


def test_the_manual_s_commands_make_a_job_for_an_installed_release(cluster):
    cluster.helm("install", "gpusoak", CHART, "-n", "gpusoak", "--create-namespace", values={})
    root = CHART.parents[2]
    commands = re.search(r"^helm get values.*?kubectl create -f -$", (root / "docs/kubernetes.md").read_text(), re.M | re.S)[0]
    made = cluster.run("bash", "-o", "pipefail", "-c", f"cd {shlex.quote(str(root))} && {commands}")
    assert made.stdout == "job.batch/gpusoak-burn-in-nodes created\n"


def installed(cluster, namespace):
    listing = cluster.run("kubectl", "get", "-n", namespace, "-o", "json", "daemonsets,jobs,cronjobs").stdout
    return {(item["kind"], item["metadata"]["name"]): item for item in json.loads(listing)["items"]}


def test_the_pods_are_admitted_with_and_without_nvidia_s_runtime_class(cluster):
    """The GPU Operator has that class in its legacy and CDI modes, and deletes it in its NRI mode."""

    def install(namespace):
        notes = cluster.helm("install", "gpusoak", CHART, "-n", namespace, "--create-namespace", values=EVERYTHING).stdout
        cluster.run("kubectl", "create", "serviceaccount", "default", "-n", namespace)
        objects = installed(cluster, namespace)
        return notes, [pod_of(objects, kind) for kind in WORKLOADS]

    def refusal(pod, namespace):
        pod["metadata"]["name"] = "pod"
        return cluster.create(pod, "-n", namespace, "--dry-run=server", check=False).stderr

    _, with_class = install("cdi")
    for pod in with_class:
        assert pod["spec"]["runtimeClassName"] == "nvidia" and NRI_REQUEST not in pod["metadata"]["annotations"].items()
        assert refusal(pod, "cdi") == ""

    cluster.run("kubectl", "delete", "runtimeclass", "nvidia")
    try:
        notes, pods = install("nri")
        wait_until(lambda: 'RuntimeClass "nvidia" not found' in refusal(with_class[0], "cdi"))
        assert "NRI_MANAGEMENT_CDI_DEVICE_NAMESPACES" in notes
        assert NRI_REQUEST[1] in cluster.helm("template", CHART, "--dry-run=server", values={}).stdout
        for pod in pods:
            assert {NRI_REQUEST, ("team", "true")} <= pod["metadata"]["annotations"].items()
            assert refusal(pod, "nri") == ""
    finally:
        cluster.create(NVIDIA_CLASS)


@pytest.mark.parametrize(
    ("values", "runtime_class", "nri"),
    [
        ({"gpuAccess": "nri"}, None, True),
        ({"runtimeClassName": "nvidia-cdi"}, "nvidia-cdi", False),
        ({"runtimeClassName": ""}, None, False),
    ],
)
def test_the_way_to_the_gpus_can_be_chosen(clients, values, runtime_class, nri):
    objects = clients.render(**EVERYTHING, **values)
    for pod in (pod_of(objects, kind) for kind in WORKLOADS):
        assert pod["spec"].get("runtimeClassName") == runtime_class
        assert (NRI_REQUEST in pod["metadata"]["annotations"].items()) == nri


def test_each_node_of_the_daemon_gets_a_nightly_burn_in(cluster):
    gpu_label = "nvidia.com/gpu.deploy.device-plugin"
    nodes = {"gpu-1": {gpu_label: "true"}, "n." * 40 + "n": {gpu_label: "true"}, "paused": {gpu_label: "false"}, "login": {}}
    items = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}} for name, labels in nodes.items()]
    cluster.create({"apiVersion": "v1", "kind": "List", "items": items})
    cluster.helm("install", "gpusoak", CHART, "-n", "nightly", "--create-namespace", values={"nightlyBurnIn": {"enabled": True}})
    jobs = [item["spec"]["jobTemplate"]["spec"] for (kind, _), item in installed(cluster, "nightly").items() if kind == "CronJob"]
    rules = [job["template"]["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] for job in jobs]
    assert [rule["nodeSelectorTerms"][0]["matchFields"][0]["values"] for rule in rules] == [[name] for name in list(nodes)[:2]]
    assert [job["activeDeadlineSeconds"] for job in jobs] == [3600, 3600]


def test_the_pods_need_only_the_documented_exceptions_to_pod_security(cluster):
    labels = {"pod-security.kubernetes.io/enforce": "privileged", "pod-security.kubernetes.io/warn": "restricted"}
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": labels}})
    cluster.run("kubectl", "create", "serviceaccount", "default", "-n", "strict")
    objects = cluster.render(**EVERYTHING | {"nodeProblemDetector": {}})
    for kind in WORKLOADS:
        pod = pod_of(objects, kind)
        pod["metadata"]["name"] = "pod"
        warning = cluster.create(pod, "-n", "strict", "--dry-run=server").stderr
        assert "hostPID" in warning and "hostPath" in warning and '"own-state"' in warning
        del pod["spec"]["hostPID"], pod["spec"]["initContainers"]
        pod["spec"]["volumes"][0] = {"name": "state", "emptyDir": {}}
        assert cluster.create(pod, "-n", "strict", "--dry-run=server").stderr == ""


def test_one_job_puts_a_pod_on_each_of_many_nodes(cluster):
    job = only(cluster.render(burnIn={"nodes": ["a", "b", "c", "a"]}), "Job")
    admitted = json.loads(cluster.create(job, "--dry-run=server", "-o", "json").stdout)["spec"]
    assert [admitted[key] for key in ("completions", "parallelism", "backoffLimitPerIndex")] == [3, 3, 0]
    assert admitted["backoffLimit"] > 3, "one failed node would end the other nodes' tests"
    rules = {kind: rule["requiredDuringSchedulingIgnoredDuringExecution"] for kind, rule in admitted["template"]["spec"]["affinity"].items()}
    assert [term["matchFields"][0]["values"] for term in rules["nodeAffinity"]["nodeSelectorTerms"]] == [["a"], ["b"], ["c"]]
    assert rules["podAntiAffinity"][0]["labelSelector"]["matchLabels"].items() <= admitted["template"]["metadata"]["labels"].items()


def test_long_names_stay_valid_and_apart(cluster):
    jobs = [only(cluster.render("r" * 53, burnIn={"node": "n." * 40 + end}), "Job") for end in "ab"]
    assert jobs[0]["metadata"]["name"] != jobs[1]["metadata"]["name"]
    cluster.create(jobs[0], "--dry-run=server")


def test_the_chart_lints_and_has_the_binary_s_version(clients):
    clients.helm("lint", "--strict", CHART, values=EVERYTHING)
    version = subprocess.run([BINARY, "--version"], capture_output=True, text=True, check=True).stdout.split()[1]
    assert container_of(clients.render(), "DaemonSet")["image"] == f"gpusoak:{version}"


def test_by_default_there_is_only_a_daemon_that_claims_no_gpu(clients):
    objects = clients.render()
    assert sorted(kind for kind, _ in objects) == ["ConfigMap", "DaemonSet", "NetworkPolicy"]
    container, pod = container_of(objects, "DaemonSet"), pod_of(objects, "DaemonSet")["spec"]
    assert "nvidia" not in json.dumps(container["resources"]) and "hostPort" not in container["ports"][0]
    assert {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"} in container["env"]
    assert pod["runtimeClassName"] == "nvidia" and pod["hostPID"]

    changed = pod_of(clients.render(config={"duty": "10%"}, nodeSelector={"pool": "gpu"}), "DaemonSet")
    assert changed["metadata"] != pod_of(objects, "DaemonSet")["metadata"], "a new config must replace the pods"
    assert changed["spec"]["nodeSelector"] == {"pool": "gpu"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "set image.repository"),
        ({"stateDir": "/var/lib"}, "stateDir"),
        ({"config": {"listen": ":1"}}, "neither listen nor state_dir"),
        ({"config": {"gpus": {"a": 1}}}, "gpus"),
        ({"burnIn": {"node": "two words"}}, "node"),
        ({"gpuAccess": "cdi"}, "gpuAccess"),
        ({"prometheusRule": {"runbookUrl": "wiki/gpusoak#top"}}, "runbookUrl"),
        ({"nightlyBurnIn": {"enabled": True}}, "nightlyBurnIn.nodes"),
        ({"podMonitors": {}}, "podMonitors"),
    ],
)
def test_bad_values_are_refused(clients, values, message):
    result = clients.helm("template", CHART, values=values, check=False)
    assert result.returncode != 0 and message in result.stderr


def test_prometheus_gets_the_plain_rule_files_and_only_the_daemon_s_pods(clients):
    objects = clients.render(**EVERYTHING)
    files = [CHART.parents[1] / "prometheus" / name for name in ("recording.yml", "alerts.yml")]
    groups = [group for file in files for group in yaml.safe_load(file.read_text())["groups"]]
    runbook = {"record": "gpusoak:runbook:info", "expr": "vector(1)", "labels": {"url": "https://wiki.example.org/gpusoak"}}
    assert only(objects, "PrometheusRule")["spec"]["groups"] == [*groups, {"name": "gpusoak.runbook", "rules": [runbook]}]
    assert only(clients.render(prometheusRule={"enabled": True}), "PrometheusRule")["spec"]["groups"] == groups

    monitor = only(objects, "PodMonitor")["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    assert [wanted <= pod_of(objects, kind)["metadata"]["labels"].items() for kind in WORKLOADS] == [True, False, False]
    (endpoint,) = monitor["podMetricsEndpoints"]
    assert endpoint["port"] == container_of(objects, "DaemonSet")["ports"][0]["name"]
    (job,) = [step["replacement"] for step in endpoint["relabelings"] if step.get("targetLabel") == "job"]
    patterns = re.findall(r'\bjob=~?"([^"]*)"', "".join(file.read_text() for file in files))
    assert patterns and all(re.fullmatch(pattern, job) for pattern in patterns)


def test_the_job_borrows_the_gpus_of_the_daemon_set_s_daemon(clients, node):
    config = SMALL | {"expect_gpus": 2, "idle_after": "1s", "allow_faults": False, "ignore_processes": ['a"b\\ <c>']}
    burn_in = {"nodes": ["gpu-7", "gpu-8"], "duration": "10s", "json": True, "since": "1h"}
    objects = clients.render(config=config, listen={"address": "127.0.0.1"}, burnIn=burn_in)
    daemon = node.start(command_line(node, objects, "DaemonSet"))
    assert daemon.wait_for_verdict("pass", 90)["selected_kernels"] == SMALL["kernels"]

    def states(status):
        return [gpu["state"] for gpu in status["gpus"]]

    job = node.start(command_line(node, objects, "Job"))
    daemon.wait_for(lambda status: states(status) == ["paused"] * 2, 60)
    paths = [container_of(objects, "DaemonSet")[f"{probe}Probe"]["httpGet"]["path"] for probe in ("startup", "readiness", "liveness")]
    assert paths == ["/healthz", "/healthz", "/livez"] and [daemon.get(path) for path in paths] == ["ok\n"] * 3
    code, report = job.finish()
    assert (code, json.loads(report)["verdict"]) == (0, "pass"), job.log
    assert (json.loads(report)["host"], json.loads(report)["history"]["events"]) == ("gpu-7", [])
    daemon.wait_for(lambda status: states(status) == ["testing"] * 2, 60)
    assert daemon.finish(signal.SIGTERM)[0] == 0


def nightly_command(clients, node, duration, **config):
    """The CronJob's whole command, with a shorter duration than the chart can give."""
    objects = clients.render(config=SMALL | config, nightlyBurnIn={"enabled": True, "nodes": ["a"], "minutes": 1})
    line = command_line(node, objects, "CronJob").replace("--duration=1m", f"--duration={duration}")
    node.environment["PATH"] = f"{BINARY.parent}:{node.environment['PATH']}"
    return [*container_of(objects, "CronJob")["command"], *shlex.split(line)]


@pytest.mark.parametrize(
    ("busy", "config", "code", "verdict"),
    [([0], {}, 0, "PASS"), ([0, 1], {}, 0, "INCONCLUSIVE"), ([0], {"inject": "fault=bitflip"}, 1, "FAIL"), ([], {"typo": 1}, 64, "")],
)
def test_busy_gpus_don_t_fail_the_nightly_job(clients, node, busy, config, code, verdict):
    scenario = node.write_json("scenario.json", {gpu: {"processes": ["python"]} for gpu in busy})
    command = nightly_command(clients, node, "2s", scenario=str(scenario), **config)
    result = subprocess.run(command, capture_output=True, text=True, env=node.environment, timeout=120)
    assert (result.returncode, result.stdout.partition(" ")[0]) == (code, verdict), result.stdout + result.stderr


def test_a_nightly_job_that_is_deleted_still_reports(clients, node):
    command = nightly_command(clients, node, "50s")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=node.environment) as shell:
        assert any("no failure" in line for line in shell.stderr)
        shell.terminate()
        assert shell.communicate(timeout=30)[0].startswith("INCONCLUSIVE")


@pytest.fixture
def check(tmp_path):
    """Runs the plugin with no more programs than it may expect in the detector's image."""
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("cat", "grep", "timeout"):
        (programs / name).symlink_to(shutil.which(name))

    def run(port, plugin=PLUGIN):
        result = subprocess.run([plugin, str(port)], capture_output=True, text=True, env={"PATH": str(programs)}, timeout=60)
        assert result.stderr == "" and result.stdout.count("\n") == 1
        return result.returncode, result.stdout.strip()

    return run


@pytest.fixture
def check_page(check):
    """Runs the plugin against a server that has this page, or all of it but the last bytes."""

    def run(text, lost=0):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode()[: -lost or None])

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            return check(server.server_port)

    return run


def as_if_real(daemon):
    return daemon.get("/metrics").replace('simulated="true"', 'simulated="false"')


def test_the_plugin_follows_the_verdict_but_not_of_a_simulated_run(node, check, check_page):
    daemon = node.start(f"serve --simulate 2 --kernels rmsd,stencil {node.scenario()}")
    daemon.wait_for_verdict("pass", 90)
    assert check(daemon.port)[0] == 2
    assert check_page(as_if_real(daemon)) == (0, "every GPU passed")
    assert check_page(as_if_real(daemon), lost=1)[0] == 2

    pending = {"readings": {"row_remap_pending": 1}}
    node.scenario(gpu0=pending)
    uuid = daemon.wait_for_verdict("inconclusive")["gpus"][0]["uuid"]
    assert check_page(as_if_real(daemon)) == (1, f"unfit for jobs: GPU 0 ({uuid})")
    assert check_page(re.sub(r".*gpusoak_drain.*\n", "", as_if_real(daemon))) == (2, "inconclusive: GPU 0 remap_pending")

    node.scenario(gpu0=pending, gpu1={"xids": [79]})
    uuid = daemon.wait_for_verdict("fail")["gpus"][1]["uuid"]
    assert check(daemon.port) == (2, "gpusoak's run is simulated or injected, and says nothing about this node")
    assert check_page(as_if_real(daemon)) == (1, f"failed: GPU 1 lost ({uuid})")
    assert check_page(re.sub(r".*gpu_failed_reason.*\n", "", as_if_real(daemon))) == (1, f"failed: GPU 1 ({uuid})")


def test_the_network_policy_covers_the_daemon_and_opens_only_its_port(clients):
    peers = [{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]
    objects = clients.render(networkPolicy={"from": peers}, listen={"port": 19555})
    policy = objects["NetworkPolicy", "gpusoak"]["spec"]
    labels = objects["DaemonSet", "gpusoak"]["spec"]["template"]["metadata"]["labels"]
    assert policy["podSelector"]["matchLabels"].items() <= labels.items() and "egress" not in policy
    assert policy["ingress"] == [{"ports": [{"protocol": "TCP", "port": 19555}], "from": peers}]


def test_a_health_warning_marks_a_node_only_under_strict(node, check_page):
    serve = f"serve --simulate 1 --kernels rmsd {node.scenario(gpu0={'readings': {'pcie_width': 8}})}"
    daemon = node.start(serve)
    daemon.wait_for_verdict("pass", 90)
    wait_until(lambda: daemon.scrape().sum("health_warning", code="pcie_width"))
    assert check_page(as_if_real(daemon)) == (0, "every GPU passed")
    daemon.finish(signal.SIGTERM)

    daemon = node.start(serve + " --strict")
    uuid = daemon.wait_for_verdict("fail", 90)["gpus"][0]["uuid"]
    assert check_page(as_if_real(daemon)) == (1, f"failed: GPU 0 below_spec ({uuid})")


def test_an_injected_failure_marks_no_node(node, check_page):
    daemon = node.start("serve --simulate 1 --kernels rmsd --inject fault=bitflip")
    daemon.wait_for_verdict("fail", 90)
    assert check_page(as_if_real(daemon))[0] == 2


def test_to_the_plugin_silence_is_unknown(node, check, check_page):
    assert check_page("up 1\n")[0] == 2
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert check(silent.getsockname()[1])[0] == 2
        silent.listen()
        assert check(silent.getsockname()[1])[0] == 2


def test_the_detector_s_config_map_runs_the_plugin_on_the_daemon_s_port(clients, node, check):
    node.use_fake_driver(loaded=False)
    daemon = node.start("serve")
    objects = clients.render(nodeProblemDetector={"enabled": True, "namespace": "kube-system"}, listen={"port": daemon.port})
    assert container_of(objects, "DaemonSet")["ports"][0]["hostPort"] == daemon.port
    config = objects["ConfigMap", "gpusoak-node-problem-detector"]
    assert config["metadata"]["namespace"] == "kube-system"
    monitor = json.loads(config["data"]["monitor.json"])
    (rule,) = monitor["rules"]
    assert [rule["condition"]] == [condition["type"] for condition in monitor["conditions"]]

    plugin = node.folder / "plugin"
    plugin.write_text(config["data"][rule["path"].rpartition("/")[2]])
    plugin.chmod(0o555)
    wait_until(lambda: daemon.scrape().values("node_problem"))
    assert check(*rule["args"], plugin) == (2, "inconclusive: no_driver")
