"""Each key and list item of shaders.toml is found at its own line."""

import random
import tomllib

import pytest

from shader_assets.builder import Builder
from shader_assets.project.positions import lines_by_keys
from tests.support.projects import compute

_KEYS = ["k{}", "'k {}.[x]'", '"k\\"{}#="', "{}-_"]
_TEXTS = ["'@]#'", '"@\\\\"', '"@\\"},"', '"""@\n[t]\n"" \\""""""', "'''@\n# = ['''''"]


class Writer:
    """Writes random TOML in which every plain value starts with the number of its line."""

    def __init__(self, seed):
        self.random, self.text, self.count = random.Random(seed), "", 0

    def key(self):
        self.count += 1
        return self.random.choice(_KEYS).format(self.count)

    def gap(self):
        self.text += self.random.choice(["\n", " # it's \"[a] = {\n", "\n\n\t"])

    def pair(self, depth):
        self.text += self.random.choice([".", " . "]).join(
            self.key() for _ in range(self.random.randint(1, 2))
        )
        self.text += " = "
        self.value(depth)

    def value(self, depth):
        line, kind = str(self.text.count("\n") + 1), self.random.randrange(4 if depth < 3 else 2)
        if kind < 2:
            self.text += self.random.choice(_TEXTS).replace("@", f"{line}:") if kind else line
            return
        self.text += "[" if kind == 2 else "{"
        for index in range(self.random.randrange(4)):
            self.text += ", " if index else ""
            if kind == 2 and self.random.random() < 0.7:
                self.gap()
            (self.value if kind == 2 else self.pair)(depth + 1)
        self.text += "]" if kind == 2 else "}"

    def document(self):
        headers = [
            [f"[{self.key()}]"],
            ["[[a.b]]"],
            ["[[ a.b ]]", "[a.b.c]"],
            ["[[a.b]]", "[[a.b.d]]", "[[a.b.d]]"],
        ]
        for header in ["", *(each for group in self.random.sample(headers, 4) for each in group)]:
            self.text += header
            for _ in range(self.random.randrange(3)):
                self.gap()
                self.pair(0)
            self.gap()
        return self.text


def walk(value, keys=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, each in items:
        yield (*keys, key), each
        yield from walk(each, (*keys, key))


def test_random_files():
    checked = 0
    for seed in range(200):
        text = Writer(seed).document()
        values, lines = dict(walk(tomllib.loads(text))), lines_by_keys(text)
        assert lines.keys() == values.keys(), text
        stated = {
            keys: int(str(v).partition(":")[0]) for keys, v in values.items() if isinstance(v, int | str)
        }
        assert stated.items() <= lines.items(), text
        checked += len(stated)
    assert checked > 1000


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_warnings_about_a_long_list_name_their_items_and_parse_the_file_once(workspace, monkeypatch, newline):
    globs = ["gone.comp" if n in (500, 900) else "*.comp" for n in range(1000)]
    lines = ["[sets.fx]", "sources = [", *(f'  "{glob}",' for glob in globs), "]"]
    workspace.write({"a.comp": compute()}).configure(text := newline.join(lines))
    parsed, loads = [], tomllib.loads
    monkeypatch.setattr(tomllib, "loads", lambda part: parsed.append(part) or loads(part))
    assert [each.line for each in Builder(workspace.root).plan().project.warnings] == [503, 903]
    assert sum(map(len, parsed)) < 2 * len(text)
