import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from plrnn_widgets import cli
from plrnn_widgets.course import copies


@pytest.mark.parametrize(
    ("master", "student"),
    [
        ("a, b = f(\n  1,\n)  # solution\ncheck(a)", "a, b = ..., ...  # your answer\ncheck(a)"),
        ("x[0] = (\n  1  # solution\n  + 2  # solution\n)", "x[0] = ...  # your answer"),
        ("def f():\n    return 1  # solution", "def f():\n    return ...  # your answer"),
        ("for x in y:\n    z += x  # solution", "for x in y:\n    ...  # your code here"),
        ("%time f()\nlive.set(a=1)  # solution\ncheck(live)", "%time f()\ncheck(live)"),
        (
            "def f():\n    ### BEGIN SOLUTION\n    return 1\n    ### END SOLUTION\ng()",
            "def f():\n    ...  # your code here\ng()",
        ),
        ("z = 1  # solution of the equation", "z = 1  # solution of the equation"),
    ],
)
def test_solutions_become_blanks(master, student):
    assert copies.without_solutions(master) == student


@pytest.mark.parametrize("source", ["# begin solution\nz = 1", "# solution\nz = 1"])
def test_a_stray_marker_is_an_error_and_no_leak(source):
    with pytest.raises(ValueError, match="end solution"):
        copies.without_solutions(source)


@pytest.fixture
def master(tmp_path, monkeypatch):
    cells = [
        new_markdown_cell("See [the tour](00_tour.ipynb)."),
        new_code_cell("z = 40 + 2  # solution\nprint(z)"),
        new_markdown_cell("<!-- solution -->\nIt is 40 + 2."),
        new_code_cell("40 + 2", metadata={"tags": ["solution"]}),
    ]
    cells[1].outputs = [nbformat.v4.new_output("stream", text="42")]
    path = tmp_path / "00_tour.ipynb"
    copies.write_notebook(new_notebook(cells=cells), path)
    monkeypatch.setattr(copies, "masters", lambda: [path])
    monkeypatch.chdir(tmp_path)
    return path


def test_copies_hide_or_show_solutions_and_never_replace_edits(master, capsys):
    student = master.parent / "plrnn-lessons" / "00_tour.ipynb"
    assert cli.main(["lessons", "--no-start"]) == 0
    assert "40 + 2" not in student.read_text()
    assert copies.read_notebook(student).cells[1].outputs == []

    student.write_text("my work")
    cli.main(["lessons", "--no-start"])
    cli.main(["lessons", "--no-start", "--solutions"])
    assert student.read_text() == "my work"
    assert "Kept the 1 already there" in capsys.readouterr().out
    lecturer = copies.read_notebook(student.with_name("00_tour_solutions.ipynb"))
    assert sum("40 + 2" in cell.source for cell in lecturer.cells) == 3
    assert "(00_tour_solutions.ipynb)" in lecturer.cells[0].source
    assert lecturer.cells[1].outputs == []


@pytest.mark.parametrize(
    ("words", "folder", "passed"),
    [
        ("--port 8890", "plrnn-lessons", ["--port=8890"]),
        ("--no-browser here --port=1", "here", ["--no-browser", "--port=1"]),
        ("--ServerApp.ip localhost here", "here", ["--ServerApp.ip=localhost"]),
    ],
)
def test_other_options_go_to_jupyterlab(master, monkeypatch, words, folder, passed):
    started = []
    monkeypatch.setattr(cli, "_start_jupyterlab", lambda *arguments: started.extend(arguments))
    cli.main(["lessons", *words.split()])
    assert [started[0].parts, started[1]] == [(folder, "00_tour.ipynb"), passed]


@pytest.mark.parametrize("words", ["lessons 00_tour.ipynb", "lessons --no-start --solution", ""])
def test_bad_commands_end_with_a_message(master, capsys, words):
    with pytest.raises(SystemExit, match=r"[12]"):
        cli.main(words.split())
    assert "plrnn-widgets" in capsys.readouterr().err


def test_refresh_stores_outputs_and_finds_a_demonstration_that_needs_an_answer(tmp_path, capsys):
    sources = [
        "from plrnn_widgets.course import right\nz = 2  # solution",
        "print('z is', z)",
        "right('for everyone')",
    ]
    path = tmp_path / "mine.ipynb"
    copies.write_notebook(new_notebook(cells=list(map(new_code_cell, sources))), path)
    assert cli.main(["refresh", str(path)]) == 1
    assert copies.read_notebook(path).cells[1].outputs[0].text == "z is 2\n"
    report = capsys.readouterr()
    assert "1 exercise, 2 problems" in report.out
    assert "depends on an answer" in report.err
    assert 'should say "not yet"' in report.err
