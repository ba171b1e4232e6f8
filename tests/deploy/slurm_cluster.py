"""A real Slurm cluster of two nodes, in namespaces of its own: its only network is loopback, and no process outlives it."""

import shlex
import shutil
import subprocess
from pathlib import Path

from harness import BINARY, wait_until

SCRIPTS = Path(__file__).resolve().parents[2] / "deploy/slurm"
NODES = ("n1", "n2")
TOOLS = ("slurmctld", "slurmd", "sbatch", "munged", "mungekey", "unshare", "nsenter", "ip")
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PATIENCE = 60

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/controller
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n.spool
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1,nohold_on_prolog_fail
MailProg=/bin/true
GresTypes=gpu
Prolog={scripts}/prolog
Epilog={scripts}/epilog
PrologFlags=Alloc
HealthCheckProgram={scripts}/health-check
HealthCheckInterval=2
NodeName=n1 NodeHostname=n1 NodeAddr=127.0.0.1 Port=17001 CPUs=2 Gres=gpu:card:2
NodeName=n2 NodeHostname=n2 NodeAddr=127.0.0.1 Port=17002 CPUs=2 Gres=gpu:card:2
PartitionName=all Nodes=n1,n2 Default=YES
"""

# Each script holds the lock while it runs, so that tidy() can wait for a health check that has yet to drain.
SETTINGS = """
export SLURM_CONF={folder}/slurm.conf
exec 9>>{folder}/scripts.lock
flock --shared 9
. {folder}/"$SLURMD_NODENAME".settings
"""

# Slurm resolves addresses with AI_ADDRCONFIG, for which 127.0.0.1 alone is no network.
BOOT = """
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount --bind default /etc/default
mknod nvidia0 c 1 3
mknod nvidia1 c 1 5
mkdir n1.spool n2.spool
mungekey --create --keyfile="$PWD/munge.key"
munged --force --socket="$PWD/munge.socket" --key-file="$PWD/munge.key" --pid-file="$PWD/munge.pid" \
  --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
slurmctld -D &
for name in n1 n2; do
  unshare --uts sh -c 'hostname "$0" && exec slurmd -D -N "$0"' "$name" &
done
touch booted
read -r until_the_test_closes_this_pipe
"""


def missing_tools():
    return [tool for tool in TOOLS if not shutil.which(tool, path=PATH)]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {"PATH": PATH, "SLURM_CONF": str(folder / "slurm.conf")}
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder, scripts=SCRIPTS))
        (folder / "gres.conf").write_text(f"Name=gpu Type=card File={folder}/nvidia[0-1]\n")
        (folder / "default").mkdir()
        (folder / "default/gpusoak-slurm").write_text(SETTINGS.format(folder=folder))
        self.reset_settings(folder)
        namespaces = ["unshare", "--net", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
        with (folder / "cluster.log").open("w") as log:
            self.popen = subprocess.Popen(
                [*namespaces, "bash", "-c", BOOT], cwd=folder, env=self.environment, stdin=subprocess.PIPE, stdout=log, stderr=log
            )

    def wait(self, condition):
        try:
            return wait_until(condition, PATIENCE, 0.2)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{(self.folder / 'cluster.log').read_text()[-4000:]}") from None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.popen.stdin.close()
        self.popen.wait(PATIENCE)

    def wait_until_up(self):
        self.wait((self.folder / "booted").exists)
        self.wait_until_idle()

    def wait_until_idle(self):
        self.wait(lambda: all(self.state(name) == "idle" for name in NODES))

    def run(self, *command, check=True, **environment):
        """Runs a command inside, with no variables but SLURM_CONF and these (by default, PATH)."""
        spaces = {"net": "net", "mount": "mnt", "uts": "uts", "pid": "pid_for_children"}
        enter = [f"--{flag}=/proc/{self.popen.pid}/ns/{name}" for flag, name in spaces.items()]
        environment = {"SLURM_CONF": self.folder / "slurm.conf", **(environment or {"PATH": PATH})}
        variables = [f"{name}={value}" for name, value in environment.items()]
        result = subprocess.run(
            ["nsenter", *enter, "env", "-i", *variables, *map(str, command)], capture_output=True, text=True, timeout=PATIENCE
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def reset_settings(self, folder):
        """n1 uses the state in folder/state, as the fixture `node` does."""
        for name, state in zip(NODES, ("state", "state2")):
            draft = self.folder / "draft"
            draft.write_text(
                f"GPUSOAK={BINARY}\nGPUSOAK_FLAGS=(--state-dir {folder / state})\n"
                f"GPUSOAK_LOG={folder}/{name}.log\nGPUSOAK_DRIVER_DIR={folder}/proc\n"
            )
            draft.rename(self.folder / f"{name}.settings")

    def set(self, name, *lines):
        with (self.folder / f"{name}.settings").open("a") as settings:
            settings.write("".join(f"{line}\n" for line in lines))

    def node_field(self, name, field):
        return self.run("sinfo", "--noheader", f"--nodes={name}", f"--format={field}", check=False).stdout.strip()

    def state(self, name):
        return self.node_field(name, "%T")

    def reason(self, name):
        return self.node_field(name, "%E")

    def submit(self, folder, line):
        return self.run("sbatch", "--parsable", f"--chdir={folder}", *shlex.split(line)).stdout.strip()

    def job(self, job):
        words = self.run("scontrol", "--oneliner", "show", "job", job).stdout.split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def finish(self, job):
        """Waits for the job and its epilogs, and gives its exit code."""
        self.wait(lambda: self.job(job)["JobState"] not in ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING"))
        return int(self.job(job)["ExitCode"].split(":")[0])

    def tidy(self):
        self.run("scancel", "--user=root")
        self.wait(lambda: not self.run("squeue", "--noheader").stdout)
        # A failure stays stored when its daemon has gone, and the next health check would drain the node again.
        self.reset_settings(self.folder / "no-state")
        self.run("flock", self.folder / "scripts.lock", "true")
        for name in NODES:
            if self.state(name).startswith(("drain", "down")):
                self.run("scontrol", "update", f"NodeName={name}", "State=RESUME")
        self.wait_until_idle()
