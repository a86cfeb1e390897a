"""The README, the guides and the concepts show what their commands really print."""

import pytest

from tests.manual.pages import DOCS, TOP, Reader, matches, name
from tests.support import dxc

GUIDES = sorted(DOCS.glob("guides/*.md"))
OTHERS = [TOP / "README.md", *sorted([*DOCS.glob("concepts/*.md"), *DOCS.glob("reference/*.md")])]


@pytest.mark.full
@pytest.mark.parametrize("page", GUIDES + [page for page in OTHERS if " file=" in page.read_text()], ids=name)
def test_a_pages_commands_print_what_it_shows(page, tmp_path, monkeypatch):
    if page.name == "direct3d.md":
        monkeypatch.setenv("PATH", str(dxc.program().parent), prepend=":")
    (reader := Reader(tmp_path)).follow(page)
    assert reader.commands


def test_only_dots_stand_for_other_text():
    assert matches("a ... c\n...\nlast", "a b c\none\ntwo\nlast \n") and matches("a\n...", "a")
    assert not any(matches("a ... c", other) for other in ("a b c\nmore", "a b\nc", "a b d", ""))
