import inspect
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
import yaml

from tests.processes import figures, run, wait_until
from tests.runtime import stand_ins
from voicedask.analyses import plan
from voicedask.runtime import cloud, fleet
from voicedask.runtime.cluster import backend
from voicedask.runtime.profiles import read_profile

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
    assert all(cause in line for cause, line in zip(("[gcnn]", "--whisper", "/a cannot be read"), lacking, strict=True))


def test_a_fleet_grows_with_the_work_replaces_lost_jobs_and_shrinks(tmp_path, monkeypatch):
    monkeypatch.setattr(fleet, "LOST_SECONDS", 0)
    (path := tmp_path / "p.toml").write_text(
        'kind = "slurm"\nidle_minutes = 0\n[cpu]\nminimum = 1\nmaximum = 3\ncores = 2'
    )
    workers = {}
    client = SimpleNamespace(processing=dict, scheduler_info=lambda n_workers: {"workers": dict(workers)})

    def launch(name, group):
        workers[name] = {"name": f"{name}-0"}
        return fleet.Job(name, lambda: workers.pop(name, None))

    with fleet.Fleet(client, read_profile(str(path)), launch) as jobs:
        with jobs.working("cpu", 100):
            wait_until(lambda: len(workers) == 3 and all(job.last_seen for job in jobs.jobs["cpu"]), seconds=10)
            del workers["cpu1"]
            wait_until(lambda: sorted(workers) == ["cpu0", "cpu2", "cpu3"], seconds=10)
        wait_until(lambda: len(workers) == 1, seconds=10)
    assert not workers


@pytest.mark.slow
def test_the_main_job_on_a_stand_in_cloud(clean_run, tmp_path):
    (tmp_path / "cloud.toml").write_text(f"""
        kind = "cloud"
        [cpu]
        manager = "tests.runtime.stand_ins.LoopbackCloud"
        scheduler_options = {{ host = "127.0.0.1", port = {stand_ins.free_port()} }}
        worker_options = {{ host = "127.0.0.1" }}
        maximum = 2""")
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
