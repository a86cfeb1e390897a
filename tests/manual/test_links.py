"""Every link in the manual, and every page that the code names, leads somewhere."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote

import pytest

from tests.manual.pages import DOCS, PAGES, TOP, name, tokens


@cache
def anchors(page):
    """Returns the anchors that GitHub gives a page's headings."""
    found, seen = set(), Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return found


def links(page):
    """Returns the links and pictures of a page that lead to this repository."""
    children = (child for token in tokens(page) for child in token.children or ())
    given = (child.attrGet("href") or child.attrGet("src") for child in children)
    return [unquote(link) for link in given if link and not re.match(r"\w+:", link)]


def target(link, page):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def is_broken(link, page):
    anchor = link.partition("#")[2]
    return not target(link, page).exists() or bool(anchor and anchor not in anchors(target(link, page)))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_links_lead_to_files_and_headings(page):
    assert [link for link in links(page) if is_broken(link, page)] == []


def test_a_missing_file_and_a_missing_heading_are_noticed():
    tried = ("absent.md", "#absent", "../CONTRIBUTING.md#set-up", "#the-map")
    assert [is_broken(link, DOCS / "architecture.md") for link in tried] == [True, True, False, False]


def test_the_manuals_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {target(link, index) for link in links(index)}
    assert [name(page) for page in DOCS.rglob("*.md") if page not in {index, *listed}] == []


def test_the_pages_that_the_code_names_exist():
    folders = ("shader_assets", "tools", "benchmarks")
    files = (file for folder in folders for file in (TOP / folder).rglob("*") if file.is_file())
    texts = (file.read_text(errors="replace") for file in files if file.suffix != ".pyc")
    named = {link for text in texts for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", text)}
    assert named and [link for link in sorted(named) if is_broken(link, TOP / "README.md")] == []
