import re
import runpy
import shlex
from pathlib import Path

import pytest

from voicedask import cli
from voicedask.runtime import kubernetes
from voicedask.runtime.profiles import read_profile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())), names)
    assert names["rates"].shape == (74,) and names["test"].p_value == names["result"].summary["p_value"]


def test_every_command_in_the_docs_is_accepted():
    pattern = r"(?m)^(?:\$ )?(?:voicedask |python -m pipelines\.)(\w+)(.*)"
    commands = [found for page in PAGES for found in re.findall(pattern, "".join(page.read_text().split("```")[1::2]))]
    assert len(commands) > 20
    for pipeline, arguments in commands:
        cli.parse(pipeline, shlex.split(arguments, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_generated_files_are_current():
    options = runpy.run_path(str(ROOT / "docs/make_options.py"))["page"]()
    manifests = kubernetes.preview(read_profile(str(ROOT / "deploy/profiles/kubernetes.toml")))
    for path, text in {"docs/options.md": options, "deploy/kubernetes/cluster.yaml": manifests}.items():
        assert (ROOT / path).read_text().strip() == text.strip(), "run make docs"
