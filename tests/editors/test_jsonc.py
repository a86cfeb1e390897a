"""Editing JSON with comments keeps all else, however the text is laid out."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shader_assets.editors.jsonc import Document
from shader_assets.errors import ConfigError
from tests.editors.support import comments, loads

GAPS = st.lists(st.sampled_from([" ", "\t", "\n", "\r\n", '// a, "b" ]\n', "/* c\n// */"]), max_size=3).map(
    "".join
)
VALUES = st.sampled_from(['"a // b"', '"/* \\" */"', "-1.5e3", "null", "[ ]", '{"x":[1,],}'])


@st.composite
def objects(draw):
    members = [
        f'{draw(GAPS)}"k//{number}"{draw(GAPS)}:{draw(GAPS)}{draw(VALUES)}{draw(GAPS)}'
        for number in range(draw(st.integers(0, 4)))
    ]
    last = draw(st.sampled_from(["", ","])) if members else ""
    return f"{draw(GAPS)}{{{','.join(members)}{last}{draw(GAPS)}}}{draw(GAPS)}"


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(text=objects(), gone=st.sets(st.sampled_from([f"k//{n}" for n in range(4)])), adds=st.booleans())
def test_an_edit_changes_only_its_own_values_and_keeps_every_comment(text, gone, adds):
    document = Document(text, "a.json")
    assert str(document) == text
    expected = {key: value for key, value in loads(text).items() if key not in gone}
    document.remove(document.root, {item for item in document.root.items if item.key in gone})
    if adds:
        document.append(document.append(document.root, "new", []).value, None, 'é "')
        expected["new"] = ['é "']
    assert list(loads(str(document)).items()) == list(expected.items())
    assert comments(str(document)) == comments(text)


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ('{\n"a": 1\n"b": 2}', 3, "expected `,` or `}`"),
        ('{\r\n"a": "C:\\dir"}', 2, "expected a value"),
        ("{\na: 1}", 2, "expected a key in double quotes"),
        ('{"a" 1}', 1, "expected `:`"),
        ('{"a": [1,\n', 2, "found the end of the file"),
        ('{"a": [,]}', 1, "expected a value"),
        ("{\n/* open\n}", 2, "found '/* open'"),
        ("{\n<<<<<<< HEAD\n}", 2, "found '<<<<<<< HEAD'"),
        ("[]", 1, "expected `{`"),
        ("{}\n}", 2, "expected the end of the file"),
        ('{"a":' * 5000, 1, "nested"),
    ],
    ids=range(11),
)
def test_damage_is_an_error_at_its_line(text, line, problem):
    with pytest.raises(ConfigError, match=f"^a.json:{line}: error: .*{re.escape(problem)}"):
        Document(text, "a.json")
