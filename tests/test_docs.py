import re

import pytest
from pages import ROOT, blocks_of, run_blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FRAMEWORK = re.compile(r"torch|jax|tensorflow|keras|\bray\b|feedline\.nn|import nn")


def runnable():
    for page in PAGES:
        if page.name != "ray.md" and (blocks := blocks_of(page)):  # that one needs tests/cluster
            heavy = any(FRAMEWORK.search(code) for _, code in blocks)
            yield pytest.param(blocks, id=page.name, marks=[pytest.mark.frameworks] * heavy)


@pytest.mark.parametrize("blocks", list(runnable()))
def test_the_examples_run(blocks, tmp_path):
    run_blocks(blocks, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert page == PAGES[0] or ".." not in target, "the site has only the files of docs/"
        if anchor and linked.parent.name != "api":  # `make docs` knows the docstrings' anchors
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}
