import re
import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_reference_follows_the_code():
    wanted = runpy.run_path(str(DOCS / "reference.py"))["reference"]()
    assert (DOCS / "reference.md").read_text("utf-8") == wanted, "run python docs/reference.py"


def test_the_reference_links_to_pages_that_exist():
    pages = re.findall(r"\]\((\S+\.md)\)", (DOCS / "reference.md").read_text("utf-8"))
    assert pages
    assert [page for page in set(pages) if not (DOCS / page).exists()] == []
