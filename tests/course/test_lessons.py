"""What every lesson and every check must satisfy. nbval runs the masters themselves."""

import importlib
import pkgutil

import pytest

from plrnn_widgets import course
from plrnn_widgets.course import authoring
from plrnn_widgets.course.copies import masters, read_notebook

CHECKS = {
    f"{module.name}.{name}": check
    for module in pkgutil.iter_modules(course.__path__)
    for name, check in vars(importlib.import_module(f"{course.__name__}.{module.name}")).items()
    if isinstance(check, course.Exercise)
}
each_master = pytest.mark.parametrize("path", masters(), ids=lambda path: path.stem)


@pytest.mark.parametrize("name", CHECKS)
def test_check_tells_right_from_wrong(name):
    assert list(CHECKS[name].problems()) == []


@each_master
def test_master_is_solved_and_tidy(path):
    master = read_notebook(path)
    assert list(authoring.master_problems(master)) == []
    assert "widgets" not in master.metadata
    assert authoring.count_exercises(master) >= (0 if path == masters()[0] else 3)


@each_master
def test_student_copy_runs_and_no_demonstration_needs_an_answer(path, tmp_path):
    assert list(authoring.student_problems(read_notebook(path), tmp_path)) == []
