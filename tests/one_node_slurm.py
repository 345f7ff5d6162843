"""A real Slurm of one node, with its own key, that listens only on loopback.

Its node sees no compiler and no source of Linux.
"""

import getpass
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from other_hosts import preloaded, without_tools
from support import wait_until

# Slurm can only be told to listen on the address of the host's name.
LOCALHOST = """
#include <stdio.h>
int gethostname(char *name, size_t size) { return snprintf(name, size, "localhost") < 0; }
"""
CONFIGURATION = """
ClusterName=faultfloor
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8192
PartitionName=main Nodes=localhost Default=YES State=UP
"""


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return [each.getsockname()[1] for each in (a, b)]


def _listening_addresses(ports):
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    ends = (row[1].split(":") for row in rows if row[3] == "0A")
    return [address for address, port in ends if int(port, 16) in ports]


@contextmanager
def one_node_slurm():
    """Gives the environment in which Slurm's commands reach it."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        ports, log = _free_ports(), folder / "log"
        text = CONFIGURATION.format(ports=ports, user=getpass.getuser(), folder=folder)
        (folder / "slurm.conf").write_text(text)
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "key").chmod(0o600)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        localhost = preloaded(LOCALHOST, folder / "localhost.so")
        ours = {"SLURM_CONF": str(folder / "slurm.conf")}
        env = os.environ | ours | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}

        def daemon(*command):
            output = stack.enter_context(log.open("a"))
            child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command],
                env=env | localhost,
                stdout=output,
                stderr=output,
                cwd=folder,
            )
            stack.enter_context(child)
            stack.callback(child.terminate)

        def state():
            command = ["sinfo", "--noheader", "--format=%T"]
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

        files = {"socket": "munge", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        daemon(
            "munged", "--foreground", "--force", *(f"--{k}={folder / v}" for k, v in files.items())
        )
        wait_until((folder / "munge").exists, 30, log.read_text)
        daemon("slurmctld", "-D")
        daemon(*without_tools(), "slurmd", "-D", "-N", "localhost")
        wait_until(lambda: len(_listening_addresses(ports)) == 2, 60, log.read_text)
        assert set(_listening_addresses(ports)) == {"0100007F"}
        wait_until(lambda: state() == "idle", 60, log.read_text)
        stack.callback(subprocess.run, ["scancel", "--partition=main"], env=env)
        yield ours
