import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPET.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_snippets_run(page, run_python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python("\n".join([*SNIPPET.findall(page.read_text("utf-8")), "print('done')"])).endswith("done")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
