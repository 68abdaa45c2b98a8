"""Print the benchmark tables as Markdown. A peer or a data set that is absent is skipped.

Each page NAME.md here has a module NAME.py, whose SECTIONS print the page's tables.
"""

import argparse
import contextlib
import io
import re
from importlib import import_module
from pathlib import Path

PAGES = {path.stem: path for path in sorted(Path(__file__).parent.glob("[a-z]*.md"))}


def record(page, name, tables):
    """Replace what stands between a section's two marks."""
    marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    text, count = marked.subn(lambda m: f"{m[1]}{tables}\n{m[2]}", page.read_text("utf-8"))
    if count != 1:
        raise SystemExit(f"{page.name} needs the marks <!-- {name} --> and <!-- end --> once")
    page.write_text(text, "utf-8")


def run(target, largest, write):
    page, _, wanted = target.partition(":")
    sections = {each.__name__: each for each in import_module(page).SECTIONS}
    if wanted and wanted not in sections:
        raise SystemExit(f"{page} has the sections {', '.join(sections)}")
    for name in [wanted] if wanted else sections:
        print(f"\n## {page}:{name}", flush=True)
        if not write:
            sections[name](largest)
            continue
        with contextlib.redirect_stdout(io.StringIO()) as tables:
            sections[name](largest)
        print(tables.getvalue(), flush=True)
        record(PAGES[page], name, tables.getvalue())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"PAGE or PAGE:SECTION, of: {', '.join(PAGES)}")
    parser.add_argument("--largest", type=int, default=10**9, help="the most points or cells")
    parser.add_argument("--write", action="store_true", help="put the tables into the pages")
    arguments = parser.parse_args()
    if unknown := {each.partition(":")[0] for each in arguments.targets} - set(PAGES):
        parser.error(f"no page {min(unknown)!r}")
    for target in arguments.targets or PAGES:
        run(target, arguments.largest, arguments.write)
