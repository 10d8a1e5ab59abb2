"""Exercise checks, and the tools that make student copies of the lessons."""

from plrnn_widgets.course.exercises import Exercise, Verdict, close, exercise, not_yet, right, wrong

__all__ = ["Exercise", "Verdict", "close", "exercise", "not_yet", "right", "wrong"]
