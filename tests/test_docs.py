"""Every example in the docs runs, and so does every example config."""

import importlib.util
import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, run_cli, run_python

from optbench.cli.examples import find_examples

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
MAX_BUDGETS = {"budget": 20, "evaluations": 12}


def reduce_config(path):
    """Rewrite the config at `path` with one repeat, two functions and a small budget."""
    config = yaml.safe_load(path.read_text("utf-8"))
    config["repeats"] = 1
    for key in MAX_BUDGETS.keys() & config.keys():
        config[key] = min(config[key], MAX_BUDGETS[key])
    suite = config.get("suite", "bbob")
    if suite.startswith("bbob"):
        config["functions"] = [101, 108] if suite == "bbob-noisy" else [1, 8]
        config["instances"] = 1
    path.write_text(yaml.safe_dump(config, sort_keys=False))


def run_commands(script):
    """Run the optbench commands in `script`. Those that need a cluster or the network are only parsed."""
    for line in re.findall(r"^optbench (.*)", script, re.MULTILINE):
        arguments = shlex.split(line, comments=True)
        if re.search("--scheduler|--archive", line):
            arguments.append("--help")
        run_cli(*arguments)


@pytest.mark.integration
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page):
    """A block whose first line is a comment with a file name is written to that file and parsed, not run."""
    if "suite: cec" in page.read_text("utf-8") and not importlib.util.find_spec("minionpy"):
        pytest.skip("minionpy is not installed")
    shutil.copytree(ROOT / "configs", "configs")
    for config in Path("configs").rglob("*.yaml"):
        reduce_config(config)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if file_comment := re.match(r"# (\S+\.\w+)\n", code):
            path = Path(file_comment[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
            assert compile(code, path, "exec") if language == "python" else yaml.safe_load(code)
        elif language == "python":
            run_python("-c", code)
        elif language == "yaml":
            Path("example.yaml").write_text(code)
            run_cli("run", "example.yaml")
        elif language == "sh":
            run_commands(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_anchors_match_headings(page):
    for link, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.integration
@pytest.mark.parametrize("name", find_examples())
def test_init_writes_a_runnable_example(name):
    run_cli("init", name)
    reduce_config(Path(f"{name}.yaml"))
    is_run_by_lecture_page = f"/{name}.yaml" in (ROOT / "docs" / "lecture.md").read_text("utf-8")
    options = ["--dry-run"] if is_run_by_lecture_page else []
    run_cli("run", f"{name}.yaml", *options)


@pytest.mark.parametrize("name", find_examples())
def test_init_rejects_existing_files(name):
    run_cli("init", name)
    assert "exists already" in run_cli("init", name, code=2).stderr


@pytest.mark.integration
def test_shell_completes_algorithm_names(monkeypatch):
    monkeypatch.setenv("_OPTBENCH_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "optbench list ns")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert run_python("-c", "from optbench.cli import main; main(prog_name='optbench')") == "plain,nsga2\n"
