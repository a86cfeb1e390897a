"""A value in shaders.toml that knows its place, so that a wrong one is reported with its line."""

import math
import posixpath
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

from shader_assets import sources
from shader_assets.errors import ConfigError, Diagnostic, Level, ShaderError
from shader_assets.project.model import CONFIG

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?")
_BACKSLASH_HINT = "; write paths with / or in 'single quotes'"


def parse_size(text: str) -> int | None:
    """Bytes, from a number or from text such as "64 KB". Units are powers of 1024."""
    match = _SIZE.fullmatch(text.strip().lower())
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")) if match else None


class Node:
    def __init__(self, value: Any, text: str, keys: tuple[str | int, ...] = ()) -> None:
        self.value, self._text, self._keys = value, text, keys

    @classmethod
    def parse(cls, data: bytes) -> "Node":
        try:
            text = sources.clean(data, CONFIG).decode()
            return cls(tomllib.loads(text), text)
        except ShaderError as error:
            raise ConfigError(error.diagnostics) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise ConfigError("this line is not UTF-8, which TOML requires", CONFIG, line) from None
        except RecursionError:
            raise ConfigError("lists or tables nest too deeply", CONFIG, 1) from None
        except tomllib.TOMLDecodeError as error:
            lines = text.split("\n")
            place = re.search(r"at line (\d+)", str(error))
            line = int(place[1]) if place else len(text.rstrip().split("\n"))
            hint = _BACKSLASH_HINT if "\\" in lines[line - 1] else ""
            hint += "; the line holds a no-break space" * ("\xa0" in lines[line - 1])
            raise ConfigError(f"not valid TOML: {error}{hint}", CONFIG, line) from None

    def _line(self) -> int:
        """tomllib keeps no positions, so this finds the shortest start of the file that holds the value."""
        lines = self._text.split("\n")

        def start_holds_it(count: int) -> bool:
            for end in range(count, len(lines) + 1):  # A value may go on for several lines.
                try:
                    value: Any = tomllib.loads("\n".join(lines[:end]))
                    for key in self._keys:
                        value = value[key]
                    return True
                except tomllib.TOMLDecodeError:
                    continue
                except (KeyError, IndexError):
                    break
            return False

        return bisect_left(range(1, len(lines) + 1), True, key=start_holds_it) + 1

    def diagnostic(self, problem: str, level: Level = "error") -> Diagnostic:
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self._keys)
        return Diagnostic(f"{place[1:]}: {problem}" if place else problem, CONFIG, self._line(), level)

    def refuse(self, problem: str) -> NoReturn:
        raise ConfigError([self.diagnostic(problem)])

    def expected(self, wanted: str) -> NoReturn:
        found = {"dict": "a table", "list": "a list"}.get(type(self.value).__name__) or repr(self.value)
        self.refuse(f"expected {wanted}, not {found.lower() if isinstance(self.value, bool) else found}")

    def table(self, allowed: Collection[str] | None = None) -> dict[str, "Node"]:
        if not isinstance(self.value, dict):
            self.expected("a table")
        nodes = {key: Node(value, self._text, (*self._keys, key)) for key, value in self.value.items()}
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
        return [Node(value, self._text, (*self._keys, index)) for index, value in enumerate(self.value)]

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.strip():
            self.expected("text")
        if re.search(r"[\0-\x1f]", self.value):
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


def _suggestion(word: str, allowed: Collection[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word.lower(), allowed, n=1)
    return f" (did you mean {close[0]}?)" if close else ""
