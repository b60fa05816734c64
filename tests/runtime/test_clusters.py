import asyncio
import inspect
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import dask
import jsonschema
import pytest
import yaml
from distributed import Status

from tests.processes import figures, run, wait_until
from tests.runtime import stand_ins
from voicedask.analyses import plan
from voicedask.errors import InputError, RunError
from voicedask.runtime import cloud, cluster, fleet, jobqueue
from voicedask.runtime.cluster import backend
from voicedask.runtime.profiles import read_profile
from voicedask.settings.runtime import Runtime

DEPLOY = Path(__file__).parents[2] / "deploy"


def with_gpus(name, tmp_path):
    """Return a shipped profile with its GPU group uncommented."""
    cpu, mark, gpu = (DEPLOY / f"profiles/{name}.toml").read_text().partition("# [gpu]")
    (path := tmp_path / "profile.toml").write_text(cpu + re.sub(r"(?m)^# ", "", mark + gpu))
    return read_profile(str(path))


@pytest.mark.parametrize(
    ("name", "cores", "gpu"),
    [
        ("slurm", "#SBATCH --cpus-per-task=8", "#SBATCH --gres=gpu:1"),
        ("pbs", "#PBS -l select=1:ncpus=8", "ngpus=1"),
        ("sge", "#$ -pe smp 8", "#$ -l gpu=1"),
        ("lsf", "#BSUB -n 8", "#BSUB -gpu num=1"),
    ],
)
def test_job_scripts(tmp_path, name, cores, gpu):
    from distributed.cli.dask_worker import main

    profile = with_gpus(name, tmp_path)
    scripts = backend(profile).preview(profile).split("#!/usr/bin/env bash")[1:]
    for script, directive, workers, resources in zip(scripts, (cores, gpu), ("8", None), (None, "GPU=1"), strict=True):
        subprocess.run(["bash", "-n"], input=script.encode(), check=True)
        options = main.make_context("worker", script.split("dask_worker")[1].split()).params
        assert directive in script and "HF_HUB_OFFLINE=1" in script and options["scheduler"].startswith("tls://")
        assert (options["n_workers"] and str(options["n_workers"]), options["resources"]) == (workers, resources)
        assert (options["nthreads"], options["dashboard_address"]) == (1, "127.0.0.1:0")


def closed(schema):
    """Forbid unknown keys, which Kubernetes would drop without a word."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


def test_manifests_fit_the_operators_definitions(tmp_path):
    definitions = {}
    for file in metadata.files("dask-kubernetes"):
        if file.parent.name == "crds":
            spec = yaml.load(file.read_text(), yaml.CSafeLoader)["spec"]
            definitions[spec["names"]["kind"]] = closed(
                spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
            )
    profile = with_gpus("kubernetes", tmp_path)
    manifests = [one for one in yaml.safe_load_all(backend(profile).preview(profile)) if one["kind"] in definitions]
    assert [one["kind"] for one in manifests] == ["DaskCluster", "DaskWorkerGroup", "DaskWorkerGroup"]
    for manifest in manifests:
        jsonschema.validate(manifest["spec"], definitions[manifest["kind"]])
    container = manifests[2]["spec"]["worker"]["spec"]["containers"][0]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "1" and "--tls-key" in container["args"]
    container["resource"] = {}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(manifests[2]["spec"], definitions["DaskWorkerGroup"])


def test_the_ec2_profile_names_real_options(tmp_path):
    from dask_cloudprovider.aws.ec2 import EC2Cluster, EC2Instance, VMCluster

    profile = with_gpus("ec2", tmp_path)
    known = {*inspect.signature(EC2Cluster).parameters, *inspect.signature(VMCluster).parameters}
    assert set(cloud.manager_options(profile)) <= known
    assert set(profile.groups["gpu"].options) - {"manager"} <= set(inspect.signature(EC2Instance).parameters)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('kind = "slurm"\nwait = 3\n[cpu]', "unknown keys wait"),
        ('kind = "slurm"\n[cpu]\nminimum = 3\nmaximum = 2', "between 0 and its maximum"),
        ('kind = "slurm"\n[cpu]\nmemory = "1GB"\nqeue = "a"', "qeue"),
        ('kind = "kubernetes"\n[cpu]\nmemory = "1Gi"', "needs image"),
    ],
)
def test_a_faulty_profile_names_its_cause(command, tmp_path, capsys, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    assert command("permutation", "--cluster", tmp_path / "mine.toml", "--dry-run") == 2
    assert cause in capsys.readouterr().err


def test_a_dry_run_estimates_and_writes_nothing(command, clean_run, tmp_path, capsys):
    assert command("permutation", clean_run.source, "--out", tmp_path / "out", "--dry-run", "--cluster", "slurm") == 0
    assert re.search(r"(?s)24 recordings of 24 people.*Time: .*Memory: .*Disk: .*#SBATCH", capsys.readouterr().out)
    assert not (tmp_path / "out").exists()


def test_a_worker_says_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setitem(plan.EXTRAS, "gcnn", ("no_such_module",))
    lacking = plan._lacks(
        ["audio", "gcnn"], [(str(tmp_path), "--whisper", "transcribe")], [f"{tmp_path}/a/b", __file__]
    )
    assert len(lacking) == 3
    assert all(cause in line for cause, line in zip(("gcnn", "--whisper", "/a cannot be read"), lacking, strict=True))


class Queue:
    """A queue and a scheduler in one. Its jobs wait until `connect`, and it takes no more than `limit`."""

    def __init__(self, limit=100):
        self.limit, self.jobs, self.workers, self.dead, self.refused = limit, [], {}, set(), 0
        self.processing, self.status = dict, "running"

    def scheduler_info(self, n_workers):
        return {"workers": dict(self.workers)}

    def launch(self, name, group):
        if len(self.jobs) >= self.limit:
            self.refused += 1
            raise RuntimeError("too many jobs")
        self.jobs.append(name)
        return fleet.Job(name, lambda: self.jobs.remove(name), lambda: "it died" if name in self.dead else None)

    def connect(self, *names):
        self.workers |= {name: {"name": f"{name}-0", "status": "running", "resources": {}} for name in names}


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(fleet, "LOST_SECONDS", 0)
    monkeypatch.setattr(fleet, "ROUND_SECONDS", 0.005)


@pytest.fixture
def on_queue(tmp_path, monkeypatch, hurried):
    """Return a context in which work goes to a `Queue`, and which yields its fleet."""

    @contextmanager
    def on_queue(queue, shape="maximum = 3", wait=10):
        (path := tmp_path / "p.toml").write_text(f'kind = "slurm"\nidle_minutes = 0\n[cpu]\n{shape}')
        monkeypatch.setattr(jobqueue, "start", lambda _: nullcontext((queue, queue.launch)))
        with cluster.cluster(Runtime(cluster=str(path), wait=wait)):
            cluster.active_client()
            yield cluster._requests[-1].fleet

    return on_queue


def test_a_fleet_grows_with_the_work_replaces_lost_jobs_and_shrinks(on_queue):
    with on_queue(queue := Queue(), "minimum = 1\nmaximum = 3\ncores = 2") as jobs:
        with cluster.working(100):
            wait_until(lambda: len(queue.jobs) == 3, seconds=10)
            queue.connect(*queue.jobs)
            wait_until(lambda: all(job.last_seen for job in jobs.groups["cpu"].jobs), seconds=10)
            del queue.workers["cpu1"]
            wait_until(lambda: sorted(queue.jobs) == ["cpu0", "cpu2", "cpu3"], seconds=10)
        wait_until(lambda: len(queue.jobs) == 1, seconds=10)
        assert queue.jobs[0] in queue.workers  # and not the one that is still waiting
    assert not queue.jobs


def test_a_limit_on_jobs_is_no_error_while_some_wait_their_turn(on_queue):
    with on_queue(queue := Queue(limit=1), "minimum = 2\nmaximum = 2", wait=1), cluster.working(2):
        wait_until(lambda: queue.refused >= fleet.FAILURES, seconds=10)
        with pytest.raises(RunError, match="no worker for 1 s"):
            cluster.await_workers(queue)


def test_a_job_that_dies_before_it_connects_is_replaced(on_queue):
    (queue := Queue()).dead = {"cpu0"}
    with on_queue(queue), cluster.working(1):
        wait_until(lambda: queue.jobs == ["cpu1"], seconds=10)


def test_ranks_wait_for_jobs_that_are_on_their_way_and_for_no_others(on_queue):
    with on_queue(queue := Queue(), "maximum = 2"), cluster.working(4):
        queue.connect("cpu0")
        threading.Timer(0.3, queue.connect, ["cpu1"]).start()
        started = time.monotonic()
        assert len(cluster.await_workers(queue, wanted=4)) == 2 and time.monotonic() - started < 5


def programs(folder, monkeypatch, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def queue_profile(folder, interface="lo"):
    (path := folder / "p.toml").write_text(f"""
        kind = "slurm"
        [cpu]
        memory = "1GB"
        interface = "{interface}"
        shared_temp_directory = "$SCRATCH/keys"
        log_directory = "$SCRATCH/logs"
    """)
    return cluster.cluster(Runtime(cluster=str(path), wait=30))


def test_jobs_that_keep_dying_at_their_start_end_the_wait(tmp_path, monkeypatch, hurried):
    programs(tmp_path, monkeypatch, sbatch=f"cp $1 {tmp_path}/script; echo 7", squeue="echo F", scancel="")
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    monkeypatch.setenv("HF_HOME", "/shared/our models")
    with queue_profile(tmp_path), pytest.raises(RunError, match=f"job 7 ended before .* {tmp_path}/logs"):
        client = cluster.active_client()
        with cluster.working(1):
            cluster.await_workers(client)
    script = (tmp_path / "script").read_text()
    assert f"--tls-key {tmp_path}/keys/" in script and "HF_HOME='/shared/our models'" in script


def test_an_interface_that_only_the_nodes_have_names_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    with queue_profile(tmp_path, "absent0"), pytest.raises(InputError, match=r"absent0.*scheduler_options"):
        cluster.active_client()


@pytest.mark.parametrize(
    ("kind", "header", "answer", "over"),
    [
        ("slurm", "", "PD", False),
        ("slurm", "", "CF", False),
        ("slurm", "", "slurm_load_jobs error: Socket timed out on send/recv operation", False),
        ("slurm", "", "slurm_load_jobs error: Invalid job id specified", True),
        ("slurm", "#SBATCH --clusters=other", "slurm_load_jobs error: Invalid job id specified", False),
        ("pbs", "", "    job_state = Q", False),
        ("pbs", "", "qstat: 7.server Job has finished, use -x or -H to obtain historical job information", True),
        ("sge", "", "Following jobs do not exist:", True),
        ("lsf", "", "PEND", False),
        ("lsf", "", "EXIT", True),
    ],
)
def test_only_a_clear_answer_ends_a_job(tmp_path, monkeypatch, kind, header, answer, over):
    programs(tmp_path, monkeypatch, **dict.fromkeys(["squeue", "qstat", "bjobs"], f"echo '{answer}'"))
    assert bool(jobqueue._ended(kind, SimpleNamespace(job_id="7", job_header=header, log_directory=None))) == over


def test_a_cloud_scheduler_that_never_answers_is_given_up_and_destroyed(tmp_path, monkeypatch):
    async def create_vm(machine):
        machine.process = SimpleNamespace(kill=lambda: destroyed.append(machine.name))
        return "127.0.0.1", None

    destroyed = []
    monkeypatch.setattr(stand_ins.Machine, "create_vm", create_vm)
    (path := tmp_path / "cloud.toml").write_text(f"""
        kind = "cloud"
        [cpu]
        manager = "tests.runtime.stand_ins.LoopbackCloud"
        scheduler_options = {{ port = {stand_ins.free_port()} }}""")
    with cluster.cluster(Runtime(cluster=str(path), wait=1)), pytest.raises(RunError, match="did not answer"):
        cluster.active_client()
    assert len(destroyed) == 1


def test_a_cloud_machine_has_a_worker_per_core_within_ec2s_limit_on_start_up_data(tmp_path):
    from distributed.cli.dask_worker import main

    async def start_up_data(group):  # an asynchronous manager starts nothing until it is awaited
        manager = cloud._manager(profile)(**cloud.manager_options(profile), asynchronous=True)
        manager.status = Status.closed
        options = manager.worker_options | cloud.machine_options(profile, group)
        return manager.render_process_cloud_init(manager.worker_class("tls://127.0.0.1:1", **options))

    profile = with_gpus("ec2", tmp_path)
    for group, expected in zip(profile.groups.values(), [("8", "0", None), ("1", "0", "GPU=1")], strict=True):
        with dask.config.set({"distributed.comm": dask.config.merge(dask.config.get("distributed.comm"))}):
            data = asyncio.run(start_up_data(group))
        options = main.make_context("worker", yaml.safe_load(data)["runcmd"][-2].split("dask_worker")[1].split()).params
        assert (options["n_workers"], options["memory_limit"], options["resources"]) == expected
        assert len(data) < 16384


@pytest.mark.slow
def test_the_main_job_on_a_stand_in_cloud(clean_run, tmp_path):
    (tmp_path / "cloud.toml").write_text(f"""
        kind = "cloud"
        [cpu]
        manager = "tests.runtime.stand_ins.LoopbackCloud"
        scheduler_options = {{ host = "127.0.0.1", port = {stand_ins.free_port()} }}
        worker_options = {{ host = "127.0.0.1" }}
        cores = 2""")
    run("permutation", *clean_run.arguments, "--out", tmp_path, "--cluster", tmp_path / "cloud.toml", "--wait", 90)
    assert figures(tmp_path / "permutation") == clean_run.figures


@pytest.mark.slow
def test_the_main_job_on_a_stand_in_kubernetes(clean_run, tmp_path):
    (tmp_path / "port").write_text(str(stand_ins.free_port()))
    (tmp_path / "kubectl").write_text(f'#!/bin/sh\nexec {sys.executable} {stand_ins.__file__} {tmp_path} "$@"\n')
    (tmp_path / "kubectl").chmod(0o700)
    (tmp_path / "k.toml").write_text('kind = "kubernetes"\n[cpu]\nimage = "x"\nmemory = "2Gi"\ncores = 2')
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    run(
        "permutation", *clean_run.arguments, "--out", tmp_path, "--cluster", tmp_path / "k.toml", "--wait", 90, env=path
    )
    assert figures(tmp_path / "permutation") == clean_run.figures
    assert not list(tmp_path.glob("*.made"))
