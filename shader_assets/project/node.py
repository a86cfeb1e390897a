"""A value in shaders.toml or in a list of variants. It knows its place, for the message if it is wrong."""

import math
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, Literal, NoReturn, get_args, get_origin

import msgspec

from shader_assets.errors import ConfigError, Diagnostic, Level, ShaderError
from shader_assets.project.model import CONFIG
from shader_assets.source import text as sources

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?")
_BACKSLASH_HINT = "; write paths with / or in 'single quotes'"


def parse_size(text: str) -> int | None:
    """Bytes, from a number or from text such as "64 KB". Units are powers of 1024."""
    match = _SIZE.fullmatch(text.strip().lower())
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")) if match else None


class Node:
    def __init__(self, value: Any, text: str, keys: tuple[str | int, ...] = (), path: str = CONFIG) -> None:
        self.value, self._text, self._keys, self._path = value, text, keys, path

    def _below(self, value: Any, *keys: str | int) -> "Node":
        return Node(value, self._text, (*self._keys, *keys), self._path)

    @classmethod
    def parse(cls, data: bytes, path: str = CONFIG) -> "Node":
        """TOML if the name says so, and otherwise JSON."""
        try:
            text = sources.clean(data, path).decode()
            return cls((_toml if _is_toml(path) else _json)(text, path), text, (), path)
        except ShaderError as error:
            raise ConfigError(error.diagnostics) from None
        except UnicodeDecodeError as error:
            line, form = error.object.count(b"\n", 0, error.start) + 1, "TOML" if _is_toml(path) else "JSON"
            raise ConfigError(f"this line is not UTF-8, which {form} requires", path, line) from None
        except RecursionError:
            raise ConfigError("lists or tables nest too deeply", path, 1) from None

    def diagnostic(self, problem: str, level: Level = "error") -> Diagnostic:
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self._keys)
        line = _lines(self._text, _is_toml(self._path)).get(self._keys, 1)
        return Diagnostic(
            f"{place.removeprefix('.')}: {problem}" if place else problem, self._path or None, line, level
        )

    def refuse(self, problem: str) -> NoReturn:
        raise ConfigError([self.diagnostic(problem)])

    def expected(self, wanted: str) -> NoReturn:
        found = {"dict": "a table", "list": "a list", "NoneType": "null"}.get(
            type(self.value).__name__
        ) or repr(self.value)
        self.refuse(f"expected {wanted}, not {found.lower() if isinstance(self.value, bool) else found}")

    def table(self, allowed: Collection[str] | None = None) -> dict[str, "Node"]:
        if not isinstance(self.value, dict):
            self.expected("a table")
        nodes = {key: self._below(value, key) for key, value in self.value.items()}
        for key, node in nodes.items():
            if allowed is not None and key not in allowed:
                node.refuse(f"no such setting here{_suggestion(key, allowed)}; allowed: {', '.join(allowed)}")
        return nodes

    def by_identifier(self, what: str) -> Iterator[tuple[str, "Node"]]:
        for name, node in self.table().items():
            if not _IDENTIFIER.fullmatch(name):
                node.refuse(f"{what} must be an identifier: letters, digits and _, and no digit first")
            yield name, node

    def items(self) -> list["Node"]:
        """A list's items. One item may stand without its brackets."""
        if not isinstance(self.value, list):
            return [self]
        return [self._below(value, index) for index, value in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.strip():
            self.expected("text")
        if re.search(r"[\0-\x1f\ud800-\udfff]", self.value):
            self.refuse(f"{self.value!r} holds a control character{_BACKSLASH_HINT}")
        return self.value.strip()

    def identifier(self) -> str:
        return self.text() if _IDENTIFIER.fullmatch(self.text()) else self.expected("an identifier")

    def path(self) -> str:
        return posixpath.normpath(self.text().replace("\\", "/"))

    def flag(self) -> bool:
        return self.value if isinstance(self.value, bool) else self.expected("true or false")

    def count(self, least: int = 0, most: float = math.inf) -> int:
        if type(self.value) is not int or not least <= self.value <= most:
            self.expected(f"a whole number from {least}" + (f" to {most}" if most < math.inf else ""))
        return self.value

    def size(self) -> int:
        size = parse_size(str(self.value))
        return self.expected('a size such as 4096 or "64 KB"') if size is None else size

    def choice(self, allowed: Collection[str]) -> str:
        word = self.value.strip().lower() if isinstance(self.value, str) else None
        found = next((name for name in allowed if name.lower() == word), None)
        return found or self.expected(f"one of {', '.join(allowed)}")

    def choices(self, allowed: Collection[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item.choice(allowed) for item in self.items()))

    def of_type(self, kind: Any) -> Any:
        """For a setting whose type says how to read it. A struct gives a table of the fields that are set."""
        if hasattr(kind, "__struct_fields__"):
            fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
            return {name: node.of_type(fields[name]) for name, node in self.table(fields).items()}
        if get_origin(kind) is tuple:
            return tuple(item.of_type(get_args(kind)[0]) for item in self.items())
        if allowed := {str(value): value for value in literal_values(kind)}:
            # Through text, so that 2.4 and "2.4" are the same version.
            return allowed[self._below(str(self.value)).choice(allowed)]
        return self.flag() if kind is bool else self.convert(self.value, kind)

    def convert(self, value: object, kind: Any) -> Any:
        """Checks a value that was read from this node."""
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            self.refuse(str(error).replace("`$.", "`"))


def literal_values(kind: Any) -> list[Any]:
    """What a `Literal`, or a union with some, allows. Other types give nothing."""
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [value for each in get_args(kind) for value in literal_values(each)]


def _is_toml(path: str) -> bool:
    return path.lower().endswith(".toml")


def _toml(text: str, path: str) -> object:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.split("\n")
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else len(text.rstrip().split("\n"))
        hint = _BACKSLASH_HINT if "\\" in lines[line - 1] else ""
        if "\xa0" in lines[line - 1]:
            hint += "; the line holds a no-break space"
        raise ConfigError(f"not valid TOML: {error}{hint}", path, line) from None


def _json(text: str, path: str) -> object:
    import json

    def table(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(found := dict(pairs)) < len(pairs):
            twice = next(key for index, (key, _) in enumerate(pairs) if key in dict(pairs[:index]))
            line = text.count("\n", 0, max(text.find(json.dumps(twice)), 0)) + 1
            raise ConfigError(f"{twice!r} stands twice in one object, here or further down", path, line)
        return found

    try:
        return json.loads(text, object_pairs_hook=table)
    except ValueError as error:
        problem, line = getattr(error, "msg", error), getattr(error, "lineno", 1)
        raise ConfigError(f"not valid JSON: {problem}", path, line) from None


@lru_cache(maxsize=1)
def _lines(text: str, is_toml: bool) -> dict[tuple[str | int, ...], int]:
    from shader_assets.project import positions

    return positions.lines_by_keys(text) if is_toml else positions.json_lines_by_keys(text)


def _suggestion(word: str, allowed: Collection[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word.lower(), allowed, n=1)
    return f" (did you mean {close[0]}?)" if close else ""
