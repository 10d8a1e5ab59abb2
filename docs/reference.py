"""Prints api.md from the docstrings: `python docs/reference.py > docs/api.md`."""

import inspect
from collections import defaultdict

import plrnn_widgets as pw

HEAD = """# API reference

After `import plrnn_widgets as pw`. `help(name)` gives the mathematics, arguments and an example.
Results are frozen dataclasses with a short `repr`, a notebook table and `to_frame()`.
This page is printed by `docs/reference.py`."""
LABELS = "- `pw.DIVERGED`, `pw.UNDECIDED`\\\n  The labels of starts that reach no attractor."
SECTIONS = {
    "models": "Models",
    "dynamics": "Autonomous dynamics",
    "echo": "Driven dynamics",
    "training": "Training",
    "io": "Files",
    "widgets": "Widgets",
    "examples": "Examples",
}


def public():
    """Each public function and class under its shortest name."""
    found = {}
    for prefix, module in ("pw", pw), ("pw.echo", pw.echo), ("pw.training", pw.training):
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                found.setdefault(thing, f"{prefix}.{name}")
    for name in dir(pw.examples):
        thing = getattr(pw.examples, name)
        if inspect.isfunction(thing) and name[0] != "_" and "checks" not in thing.__module__:
            found[thing] = f"pw.examples.{name}"
    return found


def call_form(thing):
    if inspect.isclass(thing) and hasattr(thing, "to_frame"):  # a result: nobody builds one
        return ""
    signature = inspect.signature(thing)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def page():
    entries = defaultdict(list)
    for thing, name in public().items():
        summary = " ".join(inspect.getdoc(thing).split("\n\n")[0].split())
        section = "examples" if ".examples." in name else thing.__module__.split(".")[1]
        entries[section].append(f"- `{name}{call_form(thing)}`\\\n  {summary}")
    entries["dynamics"].append(LABELS)
    sections = [f"## {title}\n\n" + "\n".join(entries[key]) for key, title in SECTIONS.items()]
    return "\n\n".join([HEAD, *sections]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
