"""The .deb and its systemd unit. They are installed into an overlay, in private namespaces, so the machine keeps nothing."""

import json
import re
import sqlite3

import pytest
from harness import BUILD
from packages import HERE, ROOT, as_root, installed, is_release, output, released

UNIT = ROOT / "deploy/systemd/gpusoak.service"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if is_release():
        return released(".deb")
    folder = tmp_path_factory.mktemp("package")
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (file,) = folder.glob("*.deb")
    return file


def test_it_has_everything_and_declares_what_it_needs(package):
    files = output("dpkg-deb", "--contents", package)
    units = [f"system/{unit.name}" for unit in UNIT.parent.iterdir() if unit.suffix in (".service", ".timer")]
    for name in ("man1/gpusoak.1.gz", "completions/gpusoak", "prometheus/alerts.yml", "grafana/fleet.json", "etc/gpusoak/gpusoak.toml", *units):
        assert name in files
    needs = {need.split()[0] for need in output("dpkg-deb", "--field", package, "Depends").split(",")}
    if is_release():
        assert needs == {"libc6", "passwd", "tar"}
    else:
        assert {"libc6", "passwd", "tar"} < needs and not any("cuda" in need or "nvidia" in need for need in needs)
    assert "libcublas" in output("dpkg-deb", "--field", package, "Recommends")


def test_its_binary_searches_no_folder_outside_the_installation(package, tmp_path):
    output("dpkg-deb", "--extract", package, tmp_path)
    paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", output("readelf", "--dynamic", tmp_path / "usr/bin/gpusoak"))
    assert paths == (["$ORIGIN/../lib/gpusoak"] if is_release() else [])


@as_root
def test_it_installs_starts_nothing_and_runs_from_elsewhere(package, tmp_path):
    script = """
        test -z "$(pgrep gpusoak; find /etc/systemd -name 'gpusoak*')"
        systemd-analyze verify --recursive-errors=no /usr/lib/systemd/system/gpusoak.service
        zgrep -q 'simulate N' /usr/share/man/man1/gpusoak.1.gz
        . /usr/share/bash-completion/completions/gpusoak
        for line in 'bur' 'burn-in --dur' 'sweep rom'; do
          read -ra COMP_WORDS <<<"gpusoak $line"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _gpusoak gpusoak; echo "${COMPREPLY[*]}"
        done
        sed -E 's/^# ([a-z_]+ = )/\\1/' /etc/gpusoak/gpusoak.toml >/run/every-key.toml
        gpusoak list --simulate 2 --config /run/every-key.toml >/dev/null
        cd /usr/share
        gpusoak burn-in --simulate 2 --duration 5s --state-dir /run/state --json
        dpkg --purge gpusoak >&2
        test ! -e /usr/bin/gpusoak -a ! -e /usr/lib/gpusoak -a ! -e /etc/gpusoak -a -d /var/lib/gpusoak
    """
    *completions, report = installed(package, tmp_path, script).split("\n", 3)
    assert completions == ["burn-in", "--duration", "romberg"] and json.loads(report)["verdict"] == "pass"


@as_root
def test_an_upgrade_keeps_the_config_and_the_first_release_s_state_and_holds(package, tmp_path):
    database = sqlite3.connect(tmp_path / "simulated.db")
    database.executescript((ROOT / "tests/e2e/state_format_1.sql").read_text())
    database.close()
    with open("/proc/sys/kernel/random/boot_id") as boot:
        hold = {"name": "job-42", "gpus": ["0"], "expires": 0, "released": []}
        (tmp_path / "holds.json").write_text(json.dumps({"boot": boot.read(), "holds": [hold]}))
    script = f"""
        printf '%s\\n' 'simulate = 2' 'state_dir = "/var/lib/gpusoak"' 'listen = "127.0.0.1:19400"' >/etc/gpusoak/gpusoak.toml
        install -o gpusoak -g gpusoak -m 644 "$FOLDER"/{{simulated.db,holds.json}} /var/lib/gpusoak
        dpkg --force-confold --install {package} >&2
        setpriv --reuid gpusoak --regid gpusoak --clear-groups env HOME=/var/lib/gpusoak \\
          gpusoak serve --config /etc/gpusoak/gpusoak.toml --kernels rmsd >&2 &
        for _ in {{1..300}}; do
          status=$(gpusoak status --json || true)
          if [[ $status == *job-42* ]]; then break; fi
          sleep 0.1
        done
        echo "$status"
    """
    held, failed = json.loads(installed(package, tmp_path, script))["gpus"]
    assert held["holds"] == ["job-42"] and (failed["verdict"], failed["suspect_sms"]) == ("fail", [17])


def test_the_sandbox_is_tight():
    report = output("systemd-analyze", "security", "--offline=true", UNIT)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 3.0


@as_root
def test_the_unit_under_a_real_systemd(package, tmp_path):
    installed(package, tmp_path, f"exec {HERE / 'under-systemd'}")
    assert (tmp_path / "log").read_text().endswith("all done\n"), (tmp_path / "log").read_text()
