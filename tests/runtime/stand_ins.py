"""Stand-ins for a cloud and for kubectl, which run the real commands as processes on loopback."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

from dask_cloudprovider.generic.vmcluster import SchedulerMixin, VMCluster, VMInterface, WorkerMixin


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Machine(VMInterface):
    def __init__(self, cluster, env_vars, **options):
        super().__init__(**options)
        self.cluster, self.env_vars = cluster, env_vars

    async def create_vm(self):
        command = shlex.split(self.command.replace("''", "'").replace(" python ", f" {sys.executable} "))
        self.process = subprocess.Popen(command, env=os.environ | self.env_vars, stderr=subprocess.DEVNULL)
        return "127.0.0.1", None

    async def destroy_vm(self):
        self.process.kill()


class LoopbackCloud(VMCluster):
    def __init__(self, **options):
        self.scheduler_class = type("Scheduler", (SchedulerMixin, Machine), {})
        self.worker_class = type("Worker", (WorkerMixin, Machine), {})
        self.options, self.scheduler_options, self.worker_options = ({"cluster": self} for _ in range(3))
        super().__init__(**options)


def kubectl(state, verb):
    """Act as the operator would: a process for the scheduler and for each worker group."""
    port = (state / "port").read_text()
    if verb == "port-forward":
        print(f"Forwarding from 127.0.0.1:{port} -> 8786", flush=True)
        time.sleep(300)
    for item in json.load(sys.stdin)["items"] if verb in ("create", "delete") else ():
        record = state / f"{item['kind']}-{item['metadata']['name']}.made"
        if verb == "delete":
            if pid := record.read_text():
                os.killpg(int(pid), 9)
            record.unlink()
            continue
        for name, content in item.get("stringData", {}).items():
            (state / name).write_text(content)
        pod = item.get("spec", {}).get("scheduler") or item.get("spec", {}).get("worker")
        record.write_text(str(_start_pod(pod["spec"]["containers"][0], state, port)) if pod else "")


def _start_pod(container, state, port):
    arguments = [part.replace("/tls/", f"{state}/").replace("8786", port) for part in container["args"]]
    arguments = [f"tls://127.0.0.1:{port}" if part.startswith("tls://") else part for part in arguments]
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    return subprocess.Popen([sys.executable, "-m", *arguments, "--host=127.0.0.1"], start_new_session=True, **quiet).pid


if __name__ == "__main__":
    kubectl(Path(sys.argv[1]), sys.argv[2])
