"""Running a master notebook, storing its outputs, and checking its student copy."""

import base64
import copy
import io
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from PIL import Image

from plrnn_widgets.course.copies import read_notebook, student_copy, write_notebook
from plrnn_widgets.course.exercises import OPENINGS

_MAX_PREVIEW_BYTES = 40_000
_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def execute(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """A copy of the notebook, run from top to bottom in a new kernel of this environment."""
    client = NotebookClient(
        copy.deepcopy(notebook),
        kernel_name="python3",
        timeout=900,
        startup_timeout=300,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(folder)}},
    )
    manager: Any = client.create_kernel_manager()
    manager.kernel_spec_manager.kernel_dirs = []  # leaves only this interpreter
    with tempfile.TemporaryDirectory() as sockets:
        if os.name == "posix":  # no ports for parallel runs to race over
            manager.transport, manager.ip = "ipc", f"{sockets}/kernel"
        return client.execute(env=os.environ | {"TQDM_DISABLE": "1"})


def refresh(path: Path) -> NotebookNode:
    """Run a master and store the outputs that nbval compares, with small widget previews."""
    notebook = execute(read_notebook(path), path.parent)
    notebook.metadata, notebook.nbformat_minor = nbformat.from_dict(_METADATA), 5
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        cell.metadata = {k: v for k, v in cell.metadata.items() if k in ("tags", "jupyter")}
        for data in (output.data for output in cell.get("outputs", []) if "data" in output):
            data.pop("application/vnd.jupyter.widget-view+json", None)
            if "image/png" in data and len(preview := _shrunk(data.pop("image/png"))):
                data["image/png"] = preview
    write_notebook(notebook, path)
    return notebook


def _shrunk(encoded: str) -> str:
    """The picture in 64 colours, or nothing if it would still be bulky."""
    picture = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGBA")
    stream = io.BytesIO()
    picture.quantize(64).save(stream, "PNG", optimize=True)
    small = stream.tell() <= _MAX_PREVIEW_BYTES
    return base64.b64encode(stream.getvalue()).decode() if small else ""


def printed(cell: NotebookNode) -> str:
    """The text of a cell's outputs, without blank lines."""
    texts = (
        output.get("text") or output.get("data", {}).get("text/plain", "") + "\n"
        for output in cell.get("outputs", [])
    )
    return "\n".join(filter(None, "".join(texts).splitlines()))


def _verdicts(cell: NotebookNode) -> list[str]:
    lines = itertools.product(printed(cell).splitlines(), OPENINGS.items())
    return [status for line, (status, opening) in lines if line.startswith(opening)]


def count_exercises(master: NotebookNode) -> int:
    return sum(len(_verdicts(cell)) for cell in master.cells)


def _problem(cell: NotebookNode, what: str) -> str:
    return f"The cell that starts {cell.source[:60]!r} {what}"


def master_problems(master: NotebookNode) -> Iterator[str]:
    """What is amiss in the stored outputs of a master."""
    local_paths = (str(Path(__file__).parents[2]), "ipykernel_", " at 0x")
    for cell in master.cells:
        if cell.cell_type != "code":
            continue
        outputs: list[Any] = cell.outputs
        if cell.execution_count is None:
            yield _problem(cell, "has not been run.")
        if any(output.get("name") == "stderr" for output in outputs):
            yield _problem(cell, f"writes a warning or a progress bar:\n{printed(cell)}")
        elif any(path in printed(cell) for path in local_paths):
            yield _problem(cell, f"prints a path or an address:\n{printed(cell)}")
        if set(_verdicts(cell)) - {"right"}:
            yield _problem(cell, f"has a solution that its check rejects:\n{printed(cell)}")


def student_problems(master: NotebookNode, folder: Path) -> Iterator[str]:
    """Run the student copy. Each check must say "not yet", and all else must print the same."""
    originals = {cell.id: cell for cell in master.cells}
    for cell in execute(student_copy(master), folder).cells:
        original = originals[cell.id]
        tags = cell.metadata.get("tags", [])
        if _verdicts(original):
            if _verdicts(cell) != ["not yet"] * len(_verdicts(original)):
                yield _problem(cell, f'should say "not yet" to a student:\n{printed(cell)}')
        elif cell.source != original.source.strip("\n") or "nbval-ignore-output" in tags:
            continue
        elif printed(cell) != printed(original):
            difference = f"With solutions:\n{printed(original)}\nWithout:\n{printed(cell)}"
            yield _problem(cell, f"depends on an answer, or on chance.\n{difference}")
