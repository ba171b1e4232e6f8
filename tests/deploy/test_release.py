"""What deploy/release makes. test_package.py has more tests of the .deb."""

import json
import os
import re
import shutil
import tarfile

import pytest
from harness import BUILD
from packages import NAMESPACES, as_root, installed, is_release, output, released, toolchain

pytestmark = pytest.mark.skipif(not is_release(), reason="needs a release: GPUSOAK_RELEASE=1 tests/run")
GLIBC = {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    output("tar", "--extract", "--file", released(".tar.gz"), "--directory", folder)
    (top,) = folder.iterdir()
    return top


def programs(top):
    return [top / "bin/gpusoak", *(top / "lib/gpusoak").iterdir()]


def contents(top):
    return {path.relative_to(top): path.read_bytes() for path in top.rglob("*") if path.is_file()}


def test_the_checksums_cover_all_three_files():
    assert output("sha256sum", "--check", "SHA256SUMS", cwd=BUILD / "dist").count(": OK") == 3


def test_the_tarball_is_small_and_only_root_owns_or_may_change_its_files():
    assert released(".tar.gz").stat().st_size < 40 * 2**20
    with tarfile.open(released(".tar.gz")) as archive:
        assert {(member.uid, member.gid, member.mode) for member in archive if not member.issym()} == {(0, 0, 0o644), (0, 0, 0o755)}


def test_all_three_have_the_same_files(unpacked, tmp_path):
    output("dpkg-deb", "--extract", released(".deb"), tmp_path / "deb")
    (tmp_path / "rpm").mkdir()
    output("bash", "-o", "pipefail", "-c", 'rpm2archive - <"$0" | tar -xz', released(".rpm"), cwd=tmp_path / "rpm")
    assert contents(tmp_path / "deb") == contents(tmp_path / "rpm")
    assert contents(tmp_path / "deb/usr") == contents(unpacked)


def test_it_has_code_from_volta_to_blackwell_and_takes_driver_525(unpacked, node):
    node.binary = node.folder / "link"
    node.binary.symlink_to(unpacked / "bin/gpusoak")
    node.use_fake_driver(cuda=12000, gpus=[{"major": 6}])
    reason = node.json("burn-in", 2)["reason"]
    assert re.findall(r"sm_(\d+)", reason.partition("has code for")[2]) == ["70", "75", "80", "86", "89", "90", "100", "120"]


def test_nothing_needs_more_than_glibc_2_28_or_searches_outside(unpacked):
    carried = {library.name for library in programs(unpacked)}
    for program in programs(unpacked):
        listing = output("readelf", "--dynamic", "--version-info", "--wide", program)
        assert max(int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", listing)) <= 28, program
        needed = {name for name in re.findall(r"\(NEEDED\).*\[(.*)\]", listing) if not name.startswith("ld-linux")}
        assert needed <= GLIBC | carried, program
        for path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", listing):
            assert os.path.normpath(path.replace("$ORIGIN", str(program.parent))) == str(unpacked / "lib/gpusoak"), program


def test_every_library_has_its_licence(unpacked):
    folder = unpacked / "share/doc/gpusoak/licences"
    index = (folder / "README.md").read_text()
    for library in (unpacked / "lib/gpusoak").iterdir():
        assert f"`{library.name.partition('.so')[0]}.so`" in index
    named = set(re.findall(r"`([\w-]+)` \|$", index, re.MULTILINE))
    assert named == {path.parent.name for path in folder.glob("*/*") if path.stat().st_size > 500}


@as_root
def test_a_burn_in_passes_as_any_user_with_nothing_in_view_but_glibc_2_28(unpacked, tmp_path):
    (glibc,) = toolchain().glob("*-conda-linux-gnu/sysroot/lib64")
    loader = re.search(r"interpreter: /(.*)\]", output("readelf", "--program-headers", unpacked / "bin/gpusoak"))[1]
    assert (glibc / "libc.so.6").resolve().name == "libc-2.28.so"
    root = tmp_path / "root"
    for folder in ("lib", "lib64", "proc", "tmp"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for name in GLIBC:
        shutil.copy(glibc / name, root / "lib64")
    shutil.copy(glibc / os.path.basename(loader), root / loader)
    shutil.copytree(unpacked, root / "any folder")

    enter = [*NAMESPACES, f"--root={root}", "--mount-proc", "--setuid=65534", "--setgid=65534"]
    burn_in = ["/any folder/bin/gpusoak", "burn-in", "--simulate", "2", "--duration", "5s", "--json"]
    root.chmod(0o755)
    script = 'mount --bind "$0" "$0" && exec "$@"'  # unshare mounts /proc only in a root that is a mount point
    report = json.loads(output("unshare", "--mount", "sh", "-c", script, root, *enter, *burn_in, env={"HOME": "/tmp", "PATH": os.defpath}))
    assert report["verdict"] == "pass" and [gpu["verdict"] for gpu in report["gpus"]] == ["pass", "pass"]


def test_the_rpm_declares_what_it_needs_and_offers_no_library():
    def ask(option):
        return output("rpm", "--query", "--package", option, released(".rpm")).splitlines()

    needs = {line for line in ask("--requires") if not line.startswith("rpmlib(")}
    assert needs == {"/bin/sh", "/usr/sbin/useradd", "glibc >= 2.28", "tar"} | {line for line in needs if line.startswith("config(")}
    assert "libcublasLt.so.12" in ask("--recommends")[0] and not any(".so" in line for line in ask("--provides"))
    # It must not own a folder that belongs to the system.
    assert all("gpusoak" in path for path in ask("--list"))


@as_root
def test_the_rpm_installs_upgrades_and_removes_cleanly(tmp_path):
    tools = {**os.environ, "PATH": f"{toolchain()}/bin:{os.environ['PATH']}"}
    output(toolchain() / "bin/cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "RPM", "-R", "0.0.1", "-B", tmp_path, cwd=tmp_path, env=tools)
    (older,) = tmp_path.glob("gpusoak-0.0.1-*.rpm")
    script = f"""
        test -z "$(pgrep gpusoak; find /etc/systemd -name 'gpusoak*')"
        test "$(stat -c %U:%a /var/lib/gpusoak)" = gpusoak:2775
        printf '%s\\n' 'simulate = 2' 'state_dir = "/var/lib/gpusoak"' 'kernels = ["rmsd"]' >/etc/gpusoak/gpusoak.toml
        gpusoak burn-in --config /etc/gpusoak/gpusoak.toml --duration 1s >&2
        gpusoak pause --hold job-42 >&2
        mkdir -p /var/cache/gpusoak
        sha256sum /etc/gpusoak/gpusoak.toml /var/lib/gpusoak/{{simulated.db,holds.json}} >/run/sums

        rpm --upgrade --nodeps {released(".rpm")} >&2
        sha256sum --check /run/sums >&2
        test -d /var/cache/gpusoak
        rpm --verify --nodeps --noconfig gpusoak >&2
        rpm --query --queryformat '%{{VERSION}}\\n' gpusoak
        gpusoak --version | sed -n 1p

        rpm --erase gpusoak >&2
        find /etc /usr/bin /usr/lib/gpusoak* /usr/lib/sys* /usr/share /var/cache /var/lib -maxdepth 3 -name 'gpusoak*' 2>/dev/null || true
    """
    version, binary, *left = installed(older, tmp_path, script).splitlines()
    assert binary.startswith(f"gpusoak {version} ")
    assert set(left) - {"/etc/gpusoak"} == {"/etc/gpusoak/gpusoak.toml.rpmsave", "/var/lib/gpusoak"}
