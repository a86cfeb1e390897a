"""Finds the line of each key and list item in a TOML or JSON file, which their parsers do not keep."""

import json
import re
import tomllib
from collections import Counter

Keys = tuple[str | int, ...]
"""The table keys and list indexes that lead from the top of a file to a value."""

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"|\'\'\'.*?\'{3,5}|\'[^\']*\''''
_TOKEN = re.compile(rf"""#[^\n]*|[\[\]{{}},=\n]|(?:{_STRING}|[^\[\]{{}},=\n#"']+)+""", re.DOTALL)
"""A comment, a punctuation character, or all the text up to the next: a whole key or a plain value."""


def lines_by_keys(text: str) -> dict[Keys, int]:
    """Returns the line of each value in a TOML file, by the keys and indexes that lead to the value.

    `text` must be valid TOML. A table has the line that first mentions it.
    """
    found: dict[Keys, int] = {}
    lengths = Counter[Keys]()
    table: Keys = ()
    unclosed: list[tuple[str, Keys]] = []
    """The bracket and the keys of each list and inline table that is open."""
    awaited: Keys | None = None
    """The key whose value comes next."""
    header_brackets, line = 0, 1

    def enter(keys: Keys) -> Keys:
        """Notes the present line for `keys`, unless they have one, and returns them."""
        found.setdefault(keys, line)
        return keys

    def next_item(keys: Keys) -> Keys:
        """Returns the keys of a new last item of the list at `keys`, and notes its line."""
        lengths[keys] += 1
        return enter((*keys, lengths[keys] - 1))

    def descend(keys: Keys, dotted: str) -> Keys:
        """Returns `keys` followed by the parts of a dotted key, and notes the line of each part."""
        names = tomllib.loads(f"{dotted} = 0")
        while names:
            ((name, names),) = names.items()
            keys = enter((*keys, name))
            if names and lengths[keys]:  # `[rules.defines]` goes on in the last of the `[[rules]]`.
                keys = (*keys, lengths[keys] - 1)
        return keys

    for token in _TOKEN.findall(text):
        word = token.strip()
        in_list = bool(unclosed) and unclosed[-1][0] == "["
        if word in ("", ",", "=") or word[0] == "#":
            pass
        elif word in ("]", "}"):
            del unclosed[-1:]
        elif awaited or in_list:
            keys, awaited = awaited or next_item(unclosed[-1][1]), None
            if word in ("[", "{"):
                unclosed.append((word, keys))
        elif word == "[":
            header_brackets += 1
        elif header_brackets:
            table = descend((), word) if header_brackets == 1 else next_item(descend((), word))
            header_brackets = 0
        else:
            awaited = descend(unclosed[-1][1] if unclosed else table, word)
        line += token.count("\n")
    return found


def json_lines_by_keys(text: str) -> dict[Keys, int]:
    """Returns the line of each value in a JSON file, by the keys and indexes that lead to the value.

    `text` must be valid JSON.
    """
    found: dict[Keys, int] = {}
    keys: list[str | int] = []
    line = 1
    for token, colon in re.findall(r"""("(?:\\.|[^"\\])*"|[^\s"\[\]{},]+|[\[\]{},\n])(\s*:)?""", text):
        if colon:
            keys[-1] = json.loads(token)
        if token in ("]", "}"):
            keys.pop()
        elif token == "," and isinstance(keys[-1], int):
            keys[-1] += 1
        elif token not in (",", "\n"):
            found.setdefault(tuple(keys), line)
            if token in ("[", "{"):
                keys.append(0 if token == "[" else "")
        line += (token + colon).count("\n")
    return found
