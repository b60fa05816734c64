"""Against the one-node SLURM that tests/services/run starts."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client, Security

from tests.processes import exposed, figures, finished, run, running, wait_until

pytestmark = pytest.mark.services
ROOT = Path(__file__).parents[2]


def profile(folder, kind="slurm", jobs=2, more=""):
    (path := folder / "cluster.toml").write_text(f"""
        kind = "{kind}"
        wait_minutes = 2
        [options]
        interface = "lo"
        shared_temp_directory = "{folder}/keys"
        log_directory = "{folder}/logs"
        {more}
        [cpu]
        minimum = {jobs}
        maximum = {jobs}
        memory = "3GB"
    """)
    return path


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def jobs():
    return slurm("squeue", "--noheader", "--states=RUNNING,PENDING", "--format=%i")


def test_the_main_job_runs_behind_tls(clean_run, tmp_path):
    arguments = [*clean_run.arguments, "--out", tmp_path, "--cluster", profile(tmp_path)]
    with running("pipelines.permutation", *arguments) as process:
        wait_until(lambda: list(tmp_path.glob("corpus.zarr/covarep/frames/c.*")), process)
        script = " ".join(slurm("scontrol", "write", "batch_script", jobs()[0], "-"))
        address = re.search(r"tls://\S+", script)[0]
        workers = [one for one in psutil.process_iter(["cmdline"]) if address in one.info["cmdline"]]
        assert workers and not exposed([psutil.Process(process.pid), *workers, *workers[0].children()])
        assert {key.stat().st_mode & 0o077 for key in (tmp_path / "keys").iterdir()} == {0}
        for stranger in (
            {"address": address.replace("tls", "tcp")},
            {"address": address, "security": Security.temporary()},
        ):
            with pytest.raises(OSError):
                Client(**stranger, timeout=2)
        finished(process)
    assert figures(tmp_path / "permutation") == clean_run.figures
    assert not jobs() and not list((tmp_path / "keys").iterdir())


def test_a_job_at_its_wall_time_is_replaced(clean_run, tmp_path):
    arguments = [*clean_run.arguments, "--out", tmp_path, "--cluster", profile(tmp_path, jobs=1, more='walltime = "1"')]
    with running("pipelines.permutation", *arguments) as process:
        wait_until(lambda: list(tmp_path.glob("corpus.zarr/covarep/frames/c.*")), process)
        (job,) = jobs()
        slurm("scancel", "--signal=STOP", "--full", job)  # so that the work outlasts the job's one minute
        finished(process)
    assert "DUE TO TIME LIMIT" in "".join(log.read_text() for log in (tmp_path / "logs").iterdir())
    assert figures(tmp_path / "permutation") == clean_run.figures


def test_a_job_that_the_queue_refuses_is_an_error(clean_run, tmp_path):
    arguments = [*clean_run.arguments, "--out", tmp_path, "--cluster", profile(tmp_path, more='queue = "absent"')]
    assert "invalid partition" in run("permutation", *arguments, status=1).lower()


def test_jobs_that_die_at_their_start_are_an_error_long_before_the_wait_ends(clean_run, tmp_path):
    dying = profile(tmp_path, jobs=3, more='job_script_prologue = ["exit 1"]')
    output = run("permutation", *clean_run.arguments, "--out", tmp_path, "--cluster", dying, status=1)
    assert "ended before its worker connected" in output


def test_two_ranks_match_the_local_result(clean_run, tmp_path):
    arguments = [clean_run.source, "--network", "small", "--epochs", 1, "--folds", 2, "--ranks", 2]
    run("gcnn", *arguments, "--out", tmp_path / "local", "--workers", 2)
    run("gcnn", *arguments, "--out", tmp_path / "queue", "--cluster", profile(tmp_path))
    local, queue = (pd.read_csv(tmp_path / name / "gcnn/predictions.csv") for name in ("local", "queue"))
    pd.testing.assert_frame_equal(queue, local, atol=1e-4)
    assert local["probability"].nunique() > 12


def test_the_batch_script_runs_a_study_in_one_allocation(clean_run, tmp_path):
    options = ["--out", tmp_path, "--cluster", profile(tmp_path, "allocation"), "--epochs", 1, "--folds", 3]
    sbatch = ["sbatch", "--wait", f"--output={tmp_path}/log", f"--export=ALL,VOICEDASK_PYTHON={sys.executable}"]
    arguments = [ROOT / "deploy/study.sbatch", *clean_run.arguments, *options]
    status = subprocess.run([*sbatch, *map(str, arguments)]).returncode
    assert status == 0, (tmp_path / "log").read_text()
    assert (tmp_path / "log").read_text().count("Start Nanny") == 2
    assert json.loads((tmp_path / "study/result.json").read_text())["participants"] == 24
