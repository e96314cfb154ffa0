"""Each page's `python` and `sh` blocks run from top to bottom, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FRAMEWORK = re.compile(r"torch|jax|tensorflow|keras|\bray\b|feedline\.nn|import nn")
# The README speaks of the reader's own files.
YOUR_FILES = {"clicks.libsvm": "1 3:0.5 7:1\n0 2:1\n" * 20, "ranking.txt": "2 qid:1 1:0.5\n" * 3}


def runnable():
    for page in PAGES:
        if blocks := BLOCK.findall(page.read_text()):
            heavy = any(FRAMEWORK.search(code) for _, code in blocks)
            yield pytest.param(blocks, id=page.name, marks=[pytest.mark.frameworks] * heavy)


@pytest.mark.parametrize("blocks", runnable())
def test_the_examples_run(blocks, tmp_path):
    # A script of its own, since examples may start worker processes.
    script = "\n".join(
        code
        if language == "python"
        else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for language, code in blocks
    )
    for name, text in YOUR_FILES.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "page.py").write_text(script)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}
