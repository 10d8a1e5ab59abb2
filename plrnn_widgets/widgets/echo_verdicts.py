"""What the echo panel says in words."""

import html
from collections.abc import Mapping

from plrnn_widgets.echo import PeriodicEchoIndex
from plrnn_widgets.results import counted, superscript
from plrnn_widgets.widgets.echo_run import Run

_MOST_RUNS = 8  # of a word

Solved = Mapping[str, PeriodicEchoIndex]  # by spelled word


def headline(run: Run) -> str:
    """As HTML."""
    verdict, detail = _verdict(run)
    return f'<b style="font-size:18px">{verdict}</b> {html.escape(detail)}'


def on_typed_word(solved: Solved, complete: bool, allowed: bool) -> str:
    runs = f"Its runs are {'within' if allowed else 'outside'} the shift's limits."
    return f"Index when repeated for ever: {_listed(solved, complete)} {runs}"


def on_extreme_words(solved: Solved, complete: bool, sampled_index: int | None) -> str:
    text = f"Index of the extreme periodic words: {_listed(solved, complete)}"
    if any(found.index and found.index < (sampled_index or 0) for found in solved.values()):
        text += " A longer sample may lose a response."
    return text


def _verdict(run: Run) -> tuple[str, str]:
    """The headline, and the words that follow it."""
    result, clusters = run.result, counted(run.result.clusters, "cluster")
    if not run.complete:
        return "Running…", f"{clusters} after {result.steps:,} of {len(run.symbols):,} steps."
    detail = f"for this input up to step {result.steps:,}"
    if not result.settled:
        return "No index", f"{detail} ({clusters}): {result.reason}."
    if len(result.responses) <= 4:
        exponents = ", ".join(f"{value:.3f}".replace("-", "−") for value in result.exponents)
        merged = max(response.merged_at or 0 for response in result.responses)
        detail += f". Merged by step {merged:,}; conditional exponent: {exponents}."
    return f"Index {result.index}", detail


def _listed(solved: Solved, complete: bool) -> str:
    entries = [f"{_raised(word)} → {found.index or 'none'}" for word, found in solved.items()]
    listed = ",\u2003".join(entries if complete else [*entries, "…"])
    return (listed or "they are too long to solve") + "." * complete


def _raised(word: str) -> str:
    """A spelled word with real superscripts."""
    runs = [run.partition("^") for run in word.split()]
    shown = (symbol + superscript(count) for symbol, _, count in runs[:_MOST_RUNS])
    return "\u2009".join(shown) + "…" * (len(runs) > _MOST_RUNS)
