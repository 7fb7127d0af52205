import re
import shlex
import shutil

import pytest

import passlens
from tests.support.doc_files import ROOT, examples, write_users_files
from viz.cli.main import main
from viz.page.server import Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their samples are made to have a fault, and the other pairs of files differ.
FINDS_A_FAULT = re.compile(r"sample:wrong_rule|state sample:race|diff model.onnx")


def commands_of(page):
    return re.findall(r"(?m)^passlens (.*)", "".join(examples(page, "sh")))


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    write_users_files(folder := tmp_path_factory.mktemp("files"))
    return folder


@pytest.fixture
def users_folder(users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path, dirs_exist_ok=True))
    return tmp_path


@pytest.mark.last_resort
@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_the_commands_work(page, monkeypatch, capsys):
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    monkeypatch.setattr(Server, "wait", Server.stop)
    for command in commands_of(page):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(command, comments=True))
        assert ended.value.code == bool(FINDS_A_FAULT.search(command)), (command, capsys.readouterr())
        capsys.readouterr()


@pytest.mark.parametrize(
    ("page", "files"),
    [
        ("python", {"fused.svg", "fused.onnx"}),
        ("verify", {"small.py"}),
        ("compare", set()),
        ("diff", {"optimized.onnx"}),
        ("report", {"report.html"}),
        ("lowering", set()),
        ("scheduling", set()),
    ],
)
def test_the_first_example_runs(page, files, users_folder):
    exec(examples(f"docs/{page}.md", "python")[0], {})
    assert {file.name for file in users_folder.iterdir()} >= files


@pytest.mark.parametrize(("page", "printed"), [("control-flow", "111"), ("ir", "(1, 2)")])
def test_the_builders_examples_run(page, printed, capsys):
    exec(examples(f"docs/{page}.md", "python")[0], {})
    assert capsys.readouterr().out.strip() == printed


def test_the_export_example_runs(users_folder, capsys):
    exec(examples("docs/tensorflow-export.md", "python")[0], {})
    assert "N 3 attrsMapDesc[0]" in capsys.readouterr().out
    compilation = passlens.load_sample("custom").compile(mapping="mine.json")
    assert compilation.node_defs("leak").nodes[0].entry.endswith("mine.json")


def test_the_pipeline_examples_run(capsys):
    names = {}
    for example in examples("docs/pipelines.md", "python"):
        exec(example, names)
    assert "[('Repeat1', 'EpochCtrl'), ('points', 'Repeat1')]" in capsys.readouterr().out
    assert names["model"].variables["slope"] == pytest.approx(2, abs=0.05)


def test_the_debugging_example_runs(capsys):
    exec(examples("docs/debugging.md", "python")[0], {})
    assert capsys.readouterr().out.splitlines() == [
        "each/body/if_large/then/add (1,) 8.0",
        "[(3.0,), (8.0,), (1.0,), (6.0,), (9.0,)]",
        "123.0 [('output', 100.0), ('variable', 100.0)]",
    ]


def test_the_plugin_examples_work(tmp_path):
    sources = {tmp_path / f"example{n}.py": source for n, source in enumerate(examples("docs/plugins.md", "python"))}
    for file, source in sources.items():
        file.write_text(source)
    model = passlens.load_sample("transformer")
    compilation = model.compile(plugins=list(sources), backend="mine,reference", disable="fuse")
    before = model.compile().run(stage=0)
    after = compilation.run(before.inputs)
    assert compilation.stage("example0").rewrites and len(compilation.stage("first_root_only").rewrites) == 1
    assert {"mine", "reference"} <= after.nodes_by_backend.keys()
    assert all(found.matches for found in after.compare(before.outputs))


def test_every_public_name_is_documented():
    text = (ROOT / "docs/python.md").read_text()
    assert [name for name in passlens.__all__ if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    def anchors(file):
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for target, anchor in re.findall(r"\]\(([\w./-]+\.(?:md|png))?(?:#([\w-]+))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists() and (not anchor or anchor in anchors(file)), (target, anchor)
