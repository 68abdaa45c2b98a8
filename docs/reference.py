"""Write reference.md from the code. A test fails when the page is out of date."""

import inspect
import re
from importlib import import_module
from pathlib import Path

MODULES = ("", ".datasets", ".theory", ".reproduce", ".sklearn", ".xarray")
PAGES = {
    "choosing-lam.md": "selection",
    "baselines.md": "baseline",
    "background.md": "background",
    "despike.md": "despike",
    "anomalies.md": "anomalies",
    "saved-models.md": "loading",
    "seasons.md": "decompose decomposition",
    "many-series.md": "many xarray",
    "additive.md": "_additive",
    "images.md": "image",
    "graphs.md": "_graph",
    "dyadic-cart.md": "_cart",
    "lasso.md": "_lasso",
    "constraints.md": "_convex",
    "scikit-learn.md": "sklearn",
    "mathematics.md": "huber theory",
    "reproduce.md": "datasets reproduce",
    "python.md": "_core _trend",
}
"""The modules that each page describes. The first that matches counts."""
INTRODUCTION = """# Reference

Every public name. `help()` on any of them gives its parameters, and `qtrend --help` lists the
[commands](command-line.md). `python docs/reference.py` writes this page.
"""


def page_of(value):
    parts = set(value.__module__.split("."))
    for page, modules in PAGES.items():
        if parts & set(modules.split()):
            return page
    raise LookupError(f"add {value.__module__} to PAGES in docs/reference.py")


def signature(value):
    """Without annotations; and none for results and errors, which users do not construct."""
    if inspect.isclass(value) and "._" in value.__module__:
        return ""
    parameters = inspect.signature(value).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return re.sub(r"<function .*? at 0x\w+>", "...", str(bare))


def entries(module):
    """Functions first, then classes."""
    named = [(name, getattr(module, name)) for name in module.__all__]
    for name, value in sorted(named, key=lambda each: inspect.isclass(each[1])):
        if callable(value):
            summary = " ".join(inspect.getdoc(value).split("\n\n")[0].replace("``", "`").split())
            yield f"- `{name}{signature(value)}`\\\n  {summary} [More]({page_of(value)})"
        elif not inspect.ismodule(value):
            yield f"- `{name}` is `{value!r}`."


def reference():
    modules = (import_module("qtrend" + each) for each in MODULES)
    sections = ("\n".join([f"## `{each.__name__}`\n", *entries(each), ""]) for each in modules)
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(reference(), "utf-8")
