"""Workers on Kubernetes, as resources of the Dask operator, made with the user's own kubectl.

dask-kubernetes's KubeCluster speaks only plain TCP, and the operator shrinks a group through an open dashboard.
So each job is a worker group of one pod, and the client comes in through a port forward.
"""

import json
import re
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from distributed import Client, Security

from voicedask.errors import InputError, RunError, listing
from voicedask.runtime.fleet import Job, Launch
from voicedask.runtime.local import LOOPBACK
from voicedask.runtime.profiles import REMOTE_ENVIRONMENT, Group, Profile

API = "kubernetes.dask.org/v1"
PORT = 8786
OPTIONS = ("image", "memory", "namespace", "context", "env_from_secret", "pod")
_TLS = ["--protocol", "tls", "--tls-ca-file", "/tls/tls.crt", "--tls-cert", "/tls/tls.crt", "--tls-key", "/tls/tls.key"]

Manifest = dict[str, Any]


@contextmanager
def start(profile: Profile) -> Iterator[tuple[Client, Launch]]:
    """Create a cluster with a certificate made for this run, yield a way to add workers, and delete it all after."""
    if not shutil.which("kubectl"):
        raise InputError(f"The profile {profile.path} needs kubectl, which is not on the PATH. Install it.")
    name, security = f"voicedask-{uuid.uuid4().hex[:8]}", Security.temporary()
    options = profile.groups["cpu"].options
    kubectl = ["kubectl", *(f"--{key}={options[key]}" for key in ("context", "namespace") if key in options)]

    def run(*arguments: str, manifests: list[Manifest] | None = None) -> None:
        listed = manifests and json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        done = subprocess.run([*kubectl, *arguments], input=listed or "", capture_output=True, text=True)
        if done.returncode:
            raise RunError(f"kubectl {arguments[0]} failed: {done.stderr.strip()}")

    delete = partial(run, "delete", "--ignore-not-found", "--wait=false", "--filename=-")

    def launch(job: str, group: Group) -> Job:
        manifests = [worker_group(name, job, group)]
        run("create", "--filename=-", manifests=manifests)
        return Job(job, partial(delete, manifests=manifests))

    keys = {"tls.crt": security.tls_ca_file, "tls.key": security.tls_worker_key}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": _metadata(name, name), "stringData": keys}
    manifests = [secret, *cluster_manifests(name, profile)]
    with ExitStack() as stack:
        stack.callback(delete, manifests=manifests)
        run("create", "--filename=-", manifests=manifests)
        scheduler, timeout = f"deployment/{name}-scheduler", f"--timeout={profile.wait_seconds:.0f}s"
        run("wait", "--for=create", scheduler, "--timeout=120s")
        run("wait", "--for=condition=Available", scheduler, timeout)
        command = [*kubectl, "port-forward", f"--address={LOOPBACK}", scheduler, f":{PORT}"]
        forward = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(forward.terminate)
        if not (port := re.search(r":(\d+) ->", forward.stdout.readline() if forward.stdout else "")):
            raise RunError(f"kubectl could not forward a port to {scheduler}.")
        yield stack.enter_context(Client(f"tls://{LOOPBACK}:{port[1]}", security=security)), launch


def preview(profile: Profile) -> str:
    """Return the manifests of a cluster with one job of each group. The Secret with its certificate is left out."""
    import yaml

    manifests = cluster_manifests("voicedask", profile)
    manifests += [worker_group("voicedask", name, group) for name, group in profile.groups.items()]
    return yaml.dump_all(json.loads(json.dumps(manifests)), sort_keys=False)  # through JSON, for YAML without aliases


def cluster_manifests(name: str, profile: Profile) -> list[Manifest]:
    cpu = profile.groups["cpu"]
    for group in profile.groups.values():
        if not {"image", "memory"} <= set(group.options) <= set(OPTIONS):
            raise InputError(f"The profile {profile.path} needs image and memory, and takes only {listing(OPTIONS)}.")
    arguments = ["dask", "scheduler", "--port", str(PORT), "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    container = {
        "name": "scheduler",
        "args": [*arguments, *_TLS],
        "ports": [{"name": "tcp-comm", "containerPort": PORT, "protocol": "TCP"}],
        "readinessProbe": {"tcpSocket": {"port": "tcp-comm"}, "periodSeconds": 2},
        "resources": {"requests": {"cpu": "1", "memory": "2Gi"}},
    }
    members = {"dask.org/cluster-name": name}
    service = {
        "type": "ClusterIP",
        "selector": members | {"dask.org/component": "scheduler"},
        "ports": [{"name": "tcp-comm", "protocol": "TCP", "port": PORT, "targetPort": "tcp-comm"}],
    }
    scheduler = {"spec": _pod(name, cpu, container), "service": service}
    # torch's traffic between ranks has no TLS, so no other pod may reach these.
    among_themselves = {
        "podSelector": {"matchLabels": members},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [{"podSelector": {"matchLabels": members}}]}],
    }
    return [
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": _metadata(name, name)}
        | {"spec": among_themselves},
        {"apiVersion": API, "kind": "DaskCluster", "metadata": _metadata(name, name)}
        | {"spec": {"scheduler": scheduler, "worker": {"replicas": 0, "spec": _worker_pod(name, "default", cpu)}}},
    ]


def worker_group(cluster: str, job: str, group: Group) -> Manifest:
    spec = {"cluster": cluster, "worker": {"replicas": 1, "spec": _worker_pod(cluster, job, group)}}
    return {
        "apiVersion": API,
        "kind": "DaskWorkerGroup",
        "metadata": _metadata(f"{cluster}-{job}", cluster),
        "spec": spec,
    }


def _worker_pod(cluster: str, job: str, group: Group) -> Manifest:
    shape = ["--name", job, "--nworkers", str(group.workers_per_job), "--death-timeout", "60", *group.worker_arguments]
    limits = {"cpu": str(group.cores), "memory": group.options["memory"]}
    container = {
        "name": "worker",
        "args": ["dask", "worker", f"tls://{cluster}-scheduler:{PORT}", *shape, *_TLS],
        "env": [{"name": name, "value": value} for name, value in REMOTE_ENVIRONMENT.items()],
        "resources": {"limits": limits | ({"nvidia.com/gpu": "1"} if group.name == "gpu" else {})},
    }
    if secret := group.options.get("env_from_secret"):
        container["envFrom"] = [{"secretRef": {"name": secret}}]
    return _pod(cluster, group, container)


def _pod(cluster: str, group: Group, container: Manifest) -> Manifest:
    mounts = [{"name": "tls", "mountPath": "/tls", "readOnly": True}]
    return {
        "automountServiceAccountToken": False,
        **group.options.get("pod", {}),
        "containers": [{"image": group.options["image"], **container, "volumeMounts": mounts}],
        "volumes": [{"name": "tls", "secret": {"secretName": cluster}}],
    }


def _metadata(name: str, cluster: str) -> Manifest:
    return {"name": name, "labels": {"app.kubernetes.io/name": "voicedask", "app.kubernetes.io/instance": cluster}}
