import shutil
import subprocess
import sys
from pathlib import Path

import plrnn_widgets as pw


def python(code, **options):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


def test_every_public_name_is_documented():
    assert [name for name in pw.__all__ if not getattr(pw, name).__doc__] == []


def test_the_numerical_packages_load_no_widget_library():
    code = """
import sys, plrnn_widgets as pw
pw.find_cycles, pw.find_basins, pw.echo_index, pw.train, pw.load, pw.examples, pw.summarize
print([name for name in ("ipywidgets", "bqplot", "matplotlib", "torch") if name in sys.modules])"""
    assert python(code) == "[]"


def test_the_cache_notices_a_changed_callee_in_another_file(tmp_path, monkeypatch):
    package = tmp_path / "plrnn_widgets"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copy(Path(pw.__file__).with_name("jit.py"), package)
    header = "from plrnn_widgets.jit import kernel\n"
    caller = "from plrnn_widgets.callee import inner\n@kernel\ndef outer(): return inner()"
    (package / "caller.py").write_text(header + caller)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    code = "from plrnn_widgets.caller import outer; print(outer(), len(outer.stats.cache_hits))"
    outputs = []
    for value in 1, 1, 2:
        (package / "callee.py").write_text(f"{header}@kernel\ndef inner(): return {value}")
        outputs.append(python(code, cwd=tmp_path))
    assert outputs == ["1 0", "1 1", "2 0"]


def test_the_collector_is_paused_only_while_a_kernel_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = """
import gc
from numba.core import event
from plrnn_widgets.models.stepping import tanh
class Spy(event.Listener):
    on_start = lambda *_: print(gc.isenabled())
    on_end = lambda *_: None
event.register("numba:compile", Spy())
tanh(0.5), print(gc.isenabled()), gc.disable(), tanh(1), print(gc.isenabled())"""
    first, *_, last = states = python(code).split()
    assert (first, states.count("True"), last) == ("False", 1, "False")
