"""Reads and edits JSON with comments, the format of VS Code's settings.

A document keeps every character of its text, so what is not edited is written back as it was.
"""

import json
import re
from typing import NoReturn

from msgspec import Struct

from shader_assets.errors import ConfigError

_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)\*/"
_GAP = re.compile(rf"(?:[\s\ufeff]+|{_COMMENT})*")
_REST_OF_LINE = re.compile(rf"(?>[ \t]+|{_COMMENT})*+(?=[\r\n])")
_STRING = r'"(?:[^"\\\r\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"'
_SCALAR = re.compile(rf"{_STRING}|true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_LINE_END = r"\r\n|\r|\n"
_DEEPEST = 100


class Item(Struct, eq=False):
    """An element of an array or a member of an object, with the spaces and comments around it."""

    before: str
    key: str | None
    head: str
    """The key as it is written, with its colon."""
    value: "Container | str"
    """A string, number, boolean or null is held as it is written."""
    offset: int = 0
    after: str = ""
    """What stands between the value and its comma."""
    remark: str = ""
    """The rest of its line."""

    @property
    def string(self) -> str | None:
        """The value if it is a string, or else None."""
        return json.loads(text, strict=False) if (text := str(self.value)).startswith('"') else None


class Container(Struct, eq=False):
    """An array or an object. `str` gives its text."""

    brackets: str
    indent: str
    """The indentation of the line on which it starts."""
    items: list[Item] = []
    has_last_comma: bool = False
    tail: str = ""
    """What stands before the closing bracket."""

    def __str__(self) -> str:
        commas = len(self.items) - (not self.has_last_comma)
        texts = (
            f"{item.before}{item.head}{item.value}{item.after}{',' * (index < commas)}{item.remark}"
            for index, item in enumerate(self.items)
        )
        return "".join([self.brackets[0], *texts, self.tail, self.brackets[1]])

    def get(self, key: str) -> Item | None:
        """Returns the member with a key. Of several it is the last, which is the one that counts."""
        return next((item for item in reversed(self.items) if item.key == key), None)


class Document:
    """A file that holds one object, `root`, or only comments. `str` gives its text.

    Raises ConfigError, with the line of the file `path`, if the text is anything else.
    """

    def __init__(self, text: str, path: str) -> None:
        self._text, self._path, self._at = text, path, 0
        self._line_end = found[0] if (found := re.search(_LINE_END, text)) else "\n"
        if "\0" in text[:4]:
            self.refuse("the file is in UTF-16, so save it as UTF-8", 0)
        self._start = self._take(_GAP)
        if self._at == len(text):
            self._start += self._line_end if text.strip("\ufeff") and text[-1] not in "\r\n" else ""
            self.root, self._end = Container("{}", ""), self._line_end
        elif text[self._at] == "{":
            self.root, self._end = self._container("", 1), self._take(_GAP)
        else:
            self._expected("`{`")
        if self._at < len(text):
            self._expected("the end of the file")
        self._step = (self.root.items and _indent(self.root.items[0].before)) or "    "

    def __str__(self) -> str:
        return f"{self._start}{self.root}{self._end}"

    def refuse(self, problem: str, offset: int) -> NoReturn:
        """Raises ConfigError for a problem at an offset in the text as it was read."""
        line = len(re.findall(_LINE_END, self._text[:offset])) + 1
        raise ConfigError(f"{problem}; the file is left as it is", self._path, line)

    def append(self, container: Container, key: str | None, value: object) -> Item:
        """Adds a value at the end of a container, laid out like its neighbours, and returns the new item.

        `key` is None for an array. An empty list or dict becomes a container that can be added to in turn.
        """
        last = container.items[-1] if container.items else None
        indent = _indent(last.before) if last else None
        is_inline = last and indent is None and _indent(container.tail) is None
        indent = container.indent + self._step if indent is None else indent
        before = " " if is_inline else self._line_end + indent
        if not last:
            before, container.tail = container.tail.rstrip() + before, self._line_end + container.indent
        text = json.dumps(value, ensure_ascii=False)
        head = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
        container.items.append(
            Item(before, key, head, Container(text, indent) if text in ("[]", "{}") else text)
        )
        return container.items[-1]

    def remove(self, container: Container, gone: set[Item]) -> None:
        """Removes items from a container. The comments around them stay."""
        kept: list[Item] = []
        left: str | None = None  # The gaps and comments of the items that have just been removed.
        for item in container.items:
            gap = item.before if left is None else _joined(left, item.before)
            if item in gone:
                inner = _SCALAR.sub("", item.head, 1) + item.after + item.remark
                end = self._line_end + (_indent(gap) or "")
                left = gap + "".join(comment + end for comment in re.findall(_COMMENT, inner))
            else:
                item.before, left = gap, None
                kept.append(item)
        if left is not None and (left.strip(" \t") or _indent(container.tail) is not None):
            container.tail = _joined(left, container.tail)
        container.items = kept

    def _take(self, pattern: re.Pattern[str]) -> str:
        """Reads and returns what a pattern matches next, which may be nothing."""
        text = found[0] if (found := pattern.match(self._text, self._at)) else ""
        self._at += len(text)
        return text

    def _skip(self, mark: str) -> bool:
        """Reads a punctuation mark if it comes next, and returns whether it did."""
        self._at += (is_next := self._text.startswith(mark, self._at))
        return is_next

    def _expected(self, what: str) -> NoReturn:
        """Raises ConfigError, since `what` does not come next."""
        rest = self._text[self._at : self._at + 20].splitlines()
        self.refuse(
            f"expected {what}, and found {repr(rest[0]) if rest else 'the end of the file'}", self._at
        )

    def _scalar(self, what: str, start: str = "") -> str:
        """Reads a string, number, boolean or null that begins with `start`, and returns its text."""
        if not self._text.startswith(start, self._at) or not (text := self._take(_SCALAR)):
            self._expected(what)
        return text

    def _container(self, indent: str, depth: int) -> Container:
        """Reads the array or object that comes next, on a line with this indentation."""
        if depth > _DEEPEST:
            self.refuse(f"values are nested more than {_DEEPEST} deep", self._at)
        is_object = self._text[self._at] == "{"
        container = Container("{}" if is_object else "[]", indent)
        self._at += 1
        container.tail = self._take(_GAP)
        while not self._skip(container.brackets[1]):
            if container.items and not container.has_last_comma:
                self._expected(f"`,` or `{container.brackets[1]}`")
            item = Item(container.tail, None, "", "", self._at)
            if is_object:
                item.key = json.loads(self._scalar("a key in double quotes", '"'), strict=False)
                self._take(_GAP)
                if not self._skip(":"):
                    self._expected("`:`")
                self._take(_GAP)
                item.head = self._text[item.offset : self._at]
            if self._text.startswith(("{", "["), self._at):
                item.value = self._container(_indent(item.before) or indent, depth + 1)
            else:
                item.value = self._scalar("a value")
            end, item.after = self._at, self._take(_GAP)
            container.has_last_comma = self._skip(",")
            if not container.has_last_comma:
                self._at, item.after = end, ""
            item.remark, container.tail = self._take(_REST_OF_LINE), self._take(_GAP)
            container.items.append(item)
        return container


def _joined(first: str, second: str) -> str:
    """Returns the gap that remains when the item between two gaps is removed, with its line if it had one."""
    return first.rstrip() + second if re.match(r"[ \t]*[\r\n]", second) else first + second.lstrip(" \t")


def _indent(gap: str) -> str | None:
    """Returns the indentation of the last line of a gap, or None if it has no line end."""
    lines = re.findall(r"[\r\n]([ \t]*)", gap)
    return lines[-1] if lines else None
