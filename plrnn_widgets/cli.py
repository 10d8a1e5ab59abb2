"""The `plrnn-widgets` command."""

import argparse
import itertools
import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import plrnn_widgets as pw
from plrnn_widgets.course.copies import copy_lessons, masters, read_notebook
from plrnn_widgets.parallel import spread
from plrnn_widgets.results import counted

_OWN_SWITCHES = ("--solutions", "--no-start", "--help")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="plrnn-widgets", description="Lessons on what a recurrent network does."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str, epilog: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=purpose, epilog=epilog, allow_abbrev=False
        )

    lessons = command(
        "lessons",
        "copy the lessons to a folder, never over an existing file, and open them in JupyterLab",
        "Other options, such as --no-browser or --port 8890, go to JupyterLab.",
    )
    lessons.add_argument(
        "folder", metavar="DIR", nargs="?", type=Path, default=Path("plrnn-lessons"),
        help="where the copies go (default: %(default)s)",
    )  # fmt: skip
    lessons.add_argument("--solutions", action="store_true", help="make the lecturer's copies")
    lessons.add_argument("--no-start", action="store_true", help="do not start JupyterLab")
    command(
        "precompile", "run every lesson and a few networks once, so that numba has compiled them"
    )
    refresh = command("refresh", "run master notebooks, store their outputs and check them")
    refresh.add_argument("notebooks", metavar="NOTEBOOK", nargs="+", type=Path)
    refresh.add_argument("--quick", action="store_true", help="do not run the student copy")
    refresh.add_argument("--show", action="store_true", help="print each cell's output")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    words = list(sys.argv[1:] if argv is None else argv)
    options, for_jupyter = parser.parse_known_args(_with_values_attached(words))
    if for_jupyter and (options.command != "lessons" or options.no_start):
        parser.error(f"unrecognized arguments: {' '.join(for_jupyter)}")
    try:
        if options.command == "precompile":
            return _precompile()
        if options.command == "refresh":
            return max(_refresh(path, options.quick, options.show) for path in options.notebooks)
        tour = _copy(options.folder.expanduser(), options.solutions)
    except OSError as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    if not options.no_start:
        _start_jupyterlab(tour, for_jupyter)
    return 0


def _with_values_attached(words: list[str]) -> list[str]:
    """Turn JupyterLab's `--port 8890` into `--port=8890`, so that 8890 is not taken for DIR."""
    if words[:1] != ["lessons"]:
        return words
    joined: list[str] = []
    for word in words:
        if joined and not word.startswith("-") and _takes_a_value(joined[-1]):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _takes_a_value(word: str) -> bool:
    if not word.startswith("--") or "=" in word or word in ("--", *_OWN_SWITCHES):
        return False
    from jupyterlab.labapp import LabApp

    return word[2:] not in LabApp.flags


def _copy(folder: Path, solutions: bool) -> Path:
    """Make the copies, and return the first."""
    written = copy_lessons(folder, solutions)
    new = sum(written.values())
    print(f"Copied {counted(new, 'lesson')} to {folder}.", flush=True)
    if kept := len(written) - new:
        print(f"Kept the {kept} already there. Delete one to get a fresh copy.", flush=True)
    return next(iter(written))


def _start_jupyterlab(notebook: Path, options: list[str]) -> None:
    from jupyterlab.labapp import LabApp

    # Terminals and kernels then find this environment, even if it was never activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    os.chdir(notebook.parent)
    LabApp.launch_instance([f"--LabApp.default_url=/lab/tree/{notebook.name}", *options])


def _precompile() -> int:
    from plrnn_widgets.course.authoring import execute

    def run(master: Path) -> None:
        execute(read_notebook(master), master.parent)
        print(f"Compiled what {master.stem} uses.", flush=True)

    print("Running each lesson once. This takes a few minutes.", flush=True)
    spread(run, masters())
    # Narrow, small and large networks each have their own kernels, and students bring all three.
    networks = pw.ShallowPLRNN.random(2, 8), pw.PLRNN.random(5), pw.PLRNN.random(30)
    for network, side in itertools.product(networks, ("Stability", "Bifurcations")):
        views = pw.explore(network, side)
        views.wait()
        views.close()
    return 0


def _refresh(path: Path, quick: bool, show: bool) -> int:
    from nbclient.exceptions import CellExecutionError

    from plrnn_widgets.course import authoring

    stage = "the master"
    try:
        master = authoring.refresh(path)
        for cell in master.cells if show else []:
            if text := authoring.printed(cell):
                print(f"[{cell.execution_count}] {cell.source.splitlines()[0]}\n{text}\n")
        problems = list(authoring.master_problems(master))
        stage = "the student copy"
        problems += [] if quick else authoring.student_problems(master, path.parent)
    except (CellExecutionError, ValueError) as error:
        print(f"{path}: {stage} failed.\n{error}", file=sys.stderr)
        return 1
    for problem in problems:
        print(f"{problem}\n", file=sys.stderr)
    exercises = counted(authoring.count_exercises(master), "exercise")
    print(f"{path}: outputs stored, {exercises}, {counted(len(problems), 'problem')}.")
    return int(bool(problems))
