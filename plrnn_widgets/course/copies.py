"""Student and lecturer copies of the master notebooks."""

import ast
import copy
import re
from importlib.resources import files
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from plrnn_widgets.io.saving import replacing

_MARKER = re.compile(r"#\s*solution\s*$", re.IGNORECASE)
_BLOCK = re.compile(
    r"^([ \t]*)#+ *begin solution *\n.*?#+ *end solution *$",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_STRAY = re.compile(
    r"#+ *(begin|end) solution|#\s*solution\s*$|<!-- *solution", re.I | re.MULTILINE
)
_WHOLE_CELL = re.compile(r"\s*<!-- *solution *-->", re.IGNORECASE)
_MAGIC = re.compile(r"^([ \t]*)[%!][a-z].*$", re.MULTILINE)


def masters() -> list[Path]:
    """The lessons that come with the package, in the order of the course."""
    return sorted(Path(str(files("plrnn_widgets.lessons"))).glob("[0-9]*.ipynb"))


def read_notebook(path: Path) -> NotebookNode:
    return nbformat.read(path, as_version=4)


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(f"{nbformat.writes(notebook)}\n".encode())


def without_solutions(source: str) -> str:
    """The code of a cell, with a blank for each marked statement and block.

    >>> from plrnn_widgets.course.copies import without_solutions
    >>> without_solutions("z = h / (1 - a)  # solution")
    'z = ...  # your answer'
    """
    source = _BLOCK.sub(lambda block: _placeholder(block[1]), source)
    lines = source.split("\n")
    marked = [number for number, line in enumerate(lines, 1) if _MARKER.search(line)]
    if marked:
        tree = ast.parse(_MAGIC.sub(r"\1pass", source))
        statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
        done = len(lines) + 1
        for number in reversed(marked):
            around = [s for s in statements if s.lineno <= number <= (s.end_lineno or 0)]
            if around and number < done and not lines[number - 1].lstrip().startswith("#"):
                statement = around[-1]  # the innermost
                done = statement.lineno
                lines[done - 1 : statement.end_lineno] = _blanked(statement, lines[done - 1])
    source = "\n".join(lines)
    if _STRAY.search(source):
        raise ValueError(
            "expected '# solution' at the end of a statement, or '# begin solution' with "
            f"'# end solution', got:\n{source}"
        )
    return source.strip("\n")


def _placeholder(indent: str) -> str:
    return f"{indent}...  # your code here" if indent else "# your code here"


def _blanked(statement: ast.stmt, first_line: str) -> list[str]:
    indent = first_line[: len(first_line) - len(first_line.lstrip())]
    match statement:
        case ast.Return():
            return [f"{indent}return ...  # your answer"]
        case ast.Assign(targets=[ast.Tuple(elts=names)]):
            targets, blanks = ", ".join(map(ast.unparse, names)), ", ".join(["..."] * len(names))
            return [f"{indent}{targets} = {blanks}  # your answer"]
        case ast.Assign(targets=[target]):
            return [f"{indent}{ast.unparse(target)} = ...  # your answer"]
    return [_placeholder(indent)] if indent else []


def student_copy(master: NotebookNode) -> NotebookNode:
    """The lesson without its solutions and outputs."""
    notebook = _without_outputs(master)
    cells = []
    for cell in notebook.cells:
        if "solution" in cell.metadata.get("tags", []) or _WHOLE_CELL.match(cell.source):
            continue
        if cell.cell_type == "code":
            cell.source = without_solutions(cell.source)
        elif re.search(r"<!-- *solution", cell.source, re.IGNORECASE):
            raise ValueError(f"expected <!-- solution --> at the start of:\n{cell.source}")
        if cell.source:
            cells.append(cell)
    notebook.cells = cells
    return notebook


def lecturer_copy(master: NotebookNode) -> NotebookNode:
    """The lesson with its solutions and without outputs, linked to the other such copies."""
    notebook = _without_outputs(master)
    for cell in notebook.cells:
        for path in masters():
            cell.source = cell.source.replace(f"]({path.name}", f"]({copy_name(path, True)}")
    return notebook


def _without_outputs(master: NotebookNode) -> NotebookNode:
    notebook = copy.deepcopy(master)
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


def copy_name(master: Path, solutions: bool) -> str:
    return f"{master.stem}_solutions.ipynb" if solutions else master.name


def copy_lessons(folder: Path, solutions: bool = False) -> dict[Path, bool]:
    """Write the copies that `folder` lacks, and say of each whether it is new."""
    folder.mkdir(parents=True, exist_ok=True)
    written = {}
    for master in masters():
        path = folder / copy_name(master, solutions)
        written[path] = not path.exists()
        if written[path]:
            make_copy = lecturer_copy if solutions else student_copy
            write_notebook(make_copy(read_notebook(master)), path)
    return written
