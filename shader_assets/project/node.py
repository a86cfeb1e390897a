"""Parses shaders.toml and files of variants into values that know their place, for error messages."""

import math
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, Literal, NoReturn, get_args, get_origin

import msgspec
from msgspec import Struct

from shader_assets.base import suggestions
from shader_assets.errors import ConfigError, Diagnostic, Level, ShaderError
from shader_assets.project.model import CONFIG
from shader_assets.source import text as sources
from shader_assets.source.characters import first_odd

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_BACKSLASH_HINT = "; write paths with / or in 'single quotes'"


class Node(Struct, frozen=True, eq=False):
    """A value in shaders.toml or in a file of variants, with its place there.

    Each method that reads the value as some type raises a ConfigError if it is not one. The error has the
    file, the line and the keys, as in `shaders.toml:3: error: sets.fx.strip: expected true or false`.
    """

    value: Any
    """As the TOML or JSON parser gave it."""
    document: str = ""
    """The text of the whole file, in which the line is found when a message needs it."""
    keys: tuple[str | int, ...] = ()
    """The table keys and list indexes that lead from the top of the file to the value."""
    file: str = CONFIG
    """The file's path, or empty for a value from the command line."""
    root: str = "."
    """The project's folder, for a setting that holds an absolute path."""
    read_file: sources.Read = lambda _: None
    """Reads a project file that a setting names."""

    def _below(self, value: Any, key: str | int) -> "Node":
        """Returns the node for a value that this table or list holds under `key`."""
        return Node(value, self.document, (*self.keys, key), self.file, self.root, self.read_file)

    @classmethod
    def parse(cls, data: bytes, path: str = CONFIG) -> "Node":
        """Returns the top node of a file: TOML if `path` ends in `.toml`, and otherwise JSON.

        Raises ConfigError, with the line, if the file is not valid.
        """
        try:
            text = sources.plain_text(data, path).decode()
            return cls((_toml if _is_toml(path) else _json)(text, path), text, (), path)
        except ShaderError as error:
            raise ConfigError(error.diagnostics) from None
        except UnicodeDecodeError as error:
            line, form = error.object.count(b"\n", 0, error.start) + 1, "TOML" if _is_toml(path) else "JSON"
            raise ConfigError(f"this line is not UTF-8, which {form} requires", path, line) from None
        except RecursionError:
            raise ConfigError("lists or tables nest too deeply", path, 1) from None

    def diagnostic(self, problem: str, level: Level = "error") -> Diagnostic:
        """Returns a message about this value, with its file, line and keys."""
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        line = _lines(self.document, _is_toml(self.file)).get(self.keys, 1)
        text = f"{place.removeprefix('.')}: {problem}" if place else problem
        return Diagnostic(text, self.file or None, line, level)

    def refuse(self, problem: str) -> NoReturn:
        """Raises a ConfigError that reports `problem` at this value."""
        raise ConfigError([self.diagnostic(problem)])

    def expected(self, wanted: str, advice: str = "") -> NoReturn:
        """Raises a ConfigError that says "expected `wanted`, not" what the value is, and then `advice`."""
        nouns = {dict: "a table", list: "a list", type(None): "null"}
        found = nouns.get(type(self.value)) or repr(self.value)
        found = found.lower() if isinstance(self.value, bool) else found
        self.refuse(f"expected {wanted}, not {found}{advice}")

    def table(self, allowed: Collection[str] | None = None) -> dict[str, "Node"]:
        """Returns the nodes of a table by key. With `allowed`, any other key is refused."""
        if not isinstance(self.value, dict):
            self.expected("a table")
        nodes = {key: self._below(value, key) for key, value in self.value.items()}
        for key, node in nodes.items():
            if allowed is not None and key not in allowed:
                from shader_assets.project.places import unknown_setting

                node.refuse(unknown_setting(key, allowed))
        return nodes

    def by_identifier(self, what: str) -> Iterator[tuple[str, "Node"]]:
        """Yields each key of a table with its node, and refuses a key that is no C identifier.

        `what` says in the error what the keys are, such as "a define".
        """
        for name, node in self.table().items():
            if not _IDENTIFIER.fullmatch(name):
                rule = "must be an identifier: letters, digits and _, and no digit first"
                node.refuse(f"{what} {rule}{first_odd(name, 'it')}")
            yield name, node

    def items(self) -> list["Node"]:
        """Returns the nodes of a list's items. Any other value counts as a list of one."""
        if not isinstance(self.value, list):
            return [self]
        return [self._below(value, index) for index, value in enumerate(self.value)]

    def text(self) -> str:
        """Returns a string without the spaces around it. It may not be blank or hold control characters."""
        if not isinstance(self.value, str) or not self.value.strip():
            self.expected("text")
        # The first test only spares nearly every build the compiling of this pattern, which is slow.
        if not self.value.isprintable() and re.search(r"[\0-\x1f\ud800-\udfff]", self.value):
            self.refuse(f"{self.value!r} holds a control character{_BACKSLASH_HINT}")
        return self.value.strip()

    def identifier(self) -> str:
        """Returns a string that is a C identifier."""
        return self.text() if _IDENTIFIER.fullmatch(self.text()) else self.expected("an identifier")

    def path(self) -> str:
        """Returns a string as a normalised path with forward slashes."""
        return posixpath.normpath(self.text().replace("\\", "/"))

    def flag(self) -> bool:
        """Returns a value that is true or false."""
        return self.value if isinstance(self.value, bool) else self.expected("true or false")

    def count(self, least: int = 0, most: float = math.inf) -> int:
        """Returns a whole number from `least` to `most`."""
        if type(self.value) is not int or not least <= self.value <= most:
            self.expected(f"a whole number from {least}" + (f" to {most}" if most < math.inf else ""))
        return self.value

    def size(self) -> int:
        """Returns a number of bytes, from a number or from text such as "64 KB". Units are powers of 1024."""
        match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(self.value).strip().lower())
        if not match:
            self.expected('a size such as 4096 or "64 KB"')
        return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))

    def choice(self, allowed: Collection[str]) -> str:
        """Returns the word of `allowed` that the value is, in any letter case."""
        word = self.value.strip().lower() if isinstance(self.value, str) else None
        if found := next((name for name in allowed if name.lower() == word), None):
            return found
        if listed := suggestions.short_list(allowed):
            self.expected(f"one of {listed}")
        advice = suggestions.hint(word or "", allowed, "docs/reference/settings.md lists the choices")
        return self.expected("a name that this setting takes", advice)

    def choices(self, allowed: Collection[str]) -> tuple[str, ...]:
        """Returns the words of `allowed` that a list holds, in its order and without repeats."""
        return tuple(dict.fromkeys(item.choice(allowed) for item in self.items()))

    def convert(self, value: object, kind: Any) -> Any:
        """Returns `value` converted by msgspec to the type `kind`, and reports a mismatch at this node."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            self.refuse(str(error).replace("`$.", "`"))


def literal_values(kind: Any) -> list[Any]:
    """Returns the values of the type `kind` if it is a `Literal`, or of those in a union, or else []."""
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [value for member in get_args(kind) for value in literal_values(member)]


def _is_toml(path: str) -> bool:
    """Returns whether a file's name ends in `.toml`, in any letter case."""
    return path.lower().endswith(".toml")


def _toml(text: str, path: str) -> object:
    """Returns the parsed TOML, or raises a ConfigError with the line and a hint at the usual causes."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.split("\n")
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else len(text.rstrip().split("\n"))
        hint = _BACKSLASH_HINT if "\\" in lines[line - 1] else ""
        hint += first_odd(re.sub(r""""(?:\\.|[^"\\])*"|'[^']*'|#.*""", "", lines[line - 1]), "the line")
        raise ConfigError(f"not valid TOML: {error}{hint}", path, line) from None


def _json(text: str, path: str) -> object:
    """Returns the parsed JSON, or raises a ConfigError with the line. A repeated key is an error too."""
    import json

    def table(pairs: list[tuple[str, object]]) -> dict[str, object]:
        """Returns a JSON object's pairs as a dictionary, and raises ConfigError if a key is repeated."""
        if len(found := dict(pairs)) < len(pairs):
            first: dict[str, int] = {}
            twice = next(key for index, (key, _) in enumerate(pairs) if first.setdefault(key, index) < index)
            line = text.count("\n", 0, max(text.find(json.dumps(twice)), 0)) + 1
            raise ConfigError(f"{twice!r} stands twice in one object, here or further down", path, line)
        return found

    def refuse_constant(word: str) -> NoReturn:
        """Refuses `NaN` or `Infinity`, which Python's parser takes, at the first one outside a string."""
        first = next(found for found in re.finditer(rf'"(?:\\.|[^"\\])*"|{word}', text) if found[0] == word)
        raise json.JSONDecodeError(f"JSON has no {word}; a macro's text needs quotes", text, first.start())

    try:
        return json.loads(text, object_pairs_hook=table, parse_constant=refuse_constant)
    except ValueError as error:
        problem, line = getattr(error, "msg", error), getattr(error, "lineno", 1)
        before, after = text[: (place := getattr(error, "pos", 0))].rstrip(), text[place:]
        # Python's versions differ in whether the error is at the comma or at the bracket after it.
        if re.match(r"//|/\*|#|,\s*[\]}]", after) or (before.endswith(",") and after.startswith(("]", "}"))):
            problem = f"{problem}; JSON allows neither comments nor a comma after the last item"
        raise ConfigError(
            f"not valid JSON: {problem}{first_odd(after[:1], 'the line')}", path, line
        ) from None


@lru_cache(maxsize=1)
def _lines(text: str, is_toml: bool) -> dict[tuple[str | int, ...], int]:
    """Returns the line of each value in a file, by the keys that lead to the value.

    `text` is the file's content: TOML if `is_toml`, and otherwise JSON.
    """
    from shader_assets.project import positions

    return positions.lines_by_keys(text) if is_toml else positions.json_lines_by_keys(text)
