"""The comment, as a parser of GitHub's Markdown reads it."""

import msgspec
from markdown_it import MarkdownIt

from shader_assets.errors import printable
from shader_assets.since.formats import to_markdown
from shader_assets.since.model import Comparison
from tests.support.projects import compute

ODD = [
    "`a``",
    "a|b",
    "<img src=x>",
    "@team",
    "#123",
    "[a](b)",
    "*a*_b_~~c~~",
    "$x$ :tada: &amp;",
    " a ",
    "www.a.io",
]


def parsed(comment):
    """The code spans, the other text, and the number of cells in each row of a table."""
    spans, text, rows = [], "", []
    for block in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(comment):
        assert block.type not in ("html_block", "fence", "code_block")
        if block.type == "tr_open":
            rows.append(0)
        elif block.type == "inline" and block.level == 4 and block.content and rows:
            rows[-1] += 1
        for each in block.children or ():
            assert each.type in ("text", "code_inline", "strong_open", "strong_close")
            spans += [each.content] * (each.type == "code_inline")
            text += each.content * (each.type == "text")
    return spans, text, rows


def test_file_names_stay_text(checkout):
    names = [f"{name}.comp" for name in ODD]
    checkout.commit({name: compute(1) for name in names})
    checkout.git("branch", "@a/#1`<b>")
    checkout.write(
        {name: compute(2 + index) for index, name in enumerate(names)} | {"x\n# y.comp": compute()}
    )
    spans, text, rows = parsed(checkout.diff("--format=markdown", since="@a/#1`<b>").stdout)
    assert [spans.count(name) for name in names] == [2] * 10
    assert {"@a/#1`<b>", r"x\n# y.comp"} <= set(spans)
    assert rows == [4] * 11
    assert not set(text) & set("@#`<|*$&[")


def filled(checkout, names):
    """A comparison with each name in every field."""
    checkout.commit({"a.comp": compute()})
    places = [{"target": "vulkan1.3", "set": "shaders", "source": name, "label": name} for name in names]
    old, new = {"size": 4, "instructions": 1}, {"size": 8, "instructions": 2}
    problems = [{"place": each, "error": each["source"]} for each in places]
    fields = {
        "failed": problems,
        "not_comparable": problems,
        "layouts": [
            {"module": p, "change": "breaking", "details": [p["source"], *names[:9]]} for p in places
        ],
        "code": [{"module": each, "old": old, "new": new} for each in places],
        "gpus": [
            {"module": p, "gpu": "navi21", "old": old, "new": {}, "new_reason": p["source"]} for p in places
        ],
        "added": places,
        "removed_pipelines": places,
        "added_features": [{"name": each["source"], "modules": places[:5]} for each in places],
        "notes": [{"text": "Files", "names": names}],
    }
    return msgspec.convert(checkout.found() | fields, Comparison)


def test_details_errors_and_reasons_stay_text(checkout):
    names = ["a\n\n# b\r- c", "a\\|b\\", "`", "\udce9\u202e", "</code> @a"]
    spans, text, rows = parsed(to_markdown(filled(checkout, names)))
    assert set(spans[2:]) == {*map(printable, names), "navi21"}
    assert rows == [4] * 6 + [3] * 6
    assert not set(text) & set("@#`<|\\")


def test_the_longest_comment_is_short(checkout):
    comment = to_markdown(filled(checkout, [f"{index}{'`|' * 20}{'`' * 500}" for index in range(300)]))
    assert len(comment) <= 12_000
    assert parsed(comment)[1].count(" more") >= 8


def test_a_thousand_variants_are_a_few_lines(checkout):
    settings = "emit = []\nwarnings = 'hide'\n[variants]\n" + "".join(
        f"{x} = {[*range(10)]}\n" for x in "ABC"
    )
    block = "layout(binding = 0) buffer Scene { %s float fog; } scene;"
    checkout.commit({"shaders.toml": settings, "a.comp": compute(1, block % "", "scene.fog = A;")})
    checkout.write({"a.comp": compute(1, block % "float sun[A + 1];", "scene.fog = A;")})
    done = checkout.diff("--format=markdown")
    assert done.exit_code == 1 and len(done.stdout) < 1500
    assert "1,000 of 1,000 modules changed" in done.stdout
    assert "\n- breaking: `a.comp` (1,000 modules)\n" in done.stdout
    assert "\n  - `scene.fog moved from 0 to 4` (`A-0`)\n" in done.stdout
    assert ", the largest of 1,000 changes |" in done.stdout
