"""Turns paths and shaders' names into identifiers, the same way for every host language."""

import re
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.project.module_name import ModuleName

Sanitize = Callable[[str], str]
"""A function that turns any text into a legal identifier of one host language."""

_NOT_IN_IDENTIFIER = re.compile(r"[^A-Za-z0-9_]")


class Naming(Struct, frozen=True):
    """One host language's rules for making identifiers."""

    language: str
    """The language as messages name it: `C++` or `Rust`."""
    of_path: Sanitize
    """Gives the identifier for a module's path or a pipeline's name."""
    of_name: Sanitize
    """Gives the identifier for a name that a shader declares, such as a struct's or a member's."""


def identifier(text: str) -> str:
    """Returns `text` with `_` for each character that no identifier can have, and before a leading digit."""
    name = _NOT_IN_IDENTIFIER.sub("_", text)
    return name if name and not name[0].isdigit() else f"_{name}"


def escape(name: str, reserved: frozenset[str]) -> str:
    """Returns `name`, with `_` added if it is a `reserved` word, or such a word followed by underscores.

    `class_` becomes `class__` even where there is no `class`: that keeps the mapping one to one, and a new
    member never takes over the name of an old one.
    """
    return f"{name}_" if name.rstrip("_") in reserved else name


class Scope:
    """A source of distinct identifiers for one namespace or struct. Those in `taken` are never given."""

    def __init__(self, sanitize: Sanitize, taken: Iterable[str] = ()) -> None:
        self._sanitize = sanitize
        self._taken = set(taken)
        self._numbers: dict[str, int] = {}

    def claim(self, text: str) -> str:
        """Returns an unused identifier for `text`, and reserves it. A taken one gets `_2`, `_3` and so on."""
        name = wanted = self._sanitize(text)
        while name in self._taken:
            number = self._numbers[wanted] = self._numbers.get(wanted, 1) + 1
            name = self._sanitize(f"{wanted.rstrip('_')}_{number}")
        self._taken.add(name)
        return name

    def claim_all(self, texts: Sequence[str]) -> list[str]:
        """Returns and reserves an unused identifier for each text, in the same order.

        Where two would be equal, a text that is an identifier already keeps its name.
        """
        if "".join(texts).isascii() and all(map(str.isidentifier, texts)):  # The usual case, and far faster.
            return [self.claim(text) for text in texts]
        order = sorted(range(len(texts)), key=lambda index: identifier(texts[index]) != texts[index])
        names = {index: self.claim(texts[index]) for index in order}
        return [names[index] for index in range(len(texts))]


def with_code_points(path: str) -> str:
    """Returns `path` with each character beyond ASCII as `u` and its code point: `café` gives `cafu00E9`.

    The result is the same whether a file system stores `é` as one character or as two.
    """
    if path.isascii():
        return path
    from unicodedata import normalize

    composed = normalize("NFC", path)
    # A few characters, such as the Kelvin sign, compose to ASCII. They must not take an ASCII file's name.
    return "".join(map(_code_point, path if composed.isascii() else composed))


def _code_point(character: str) -> str:
    """Returns an ASCII character as it is, and any other as `u` and four or eight hexadecimal digits."""
    number = ord(character)
    return character if number < 0x80 else f"u{number:04X}" if number <= 0xFFFF else f"u{number:08X}"


def find_clashes(symbols: Iterable[Iterable[str]]) -> list[tuple[int, int, str]]:
    """Returns where one list in `symbols` repeats a symbol of an earlier list, such as another module's.

    Each result has the earlier list's index, the later one's, and the first symbol that it repeats. They are
    sorted.
    """
    owners: dict[str, int] = {}
    clashes: dict[int, tuple[int, int, str]] = {}
    for index, declared in enumerate(symbols):
        for symbol in declared:
            if owners.setdefault(symbol, index) != index:
                clashes.setdefault(index, (owners[symbol], index, symbol))
    return sorted(clashes.values())


def refuse_clashes(modules: Sequence[ModuleName], symbols: Iterable[Iterable[str]], language: str) -> None:
    """Raises ShaderError, naming both files, for modules that would declare the same symbol in host code.

    `symbols` has a list for each of `modules`, and `language` is only for the message.
    """
    if clashes := find_clashes(symbols):
        raise ShaderError(
            Diagnostic(
                f"{modules[first].path} and {modules[second].path} are both `{symbol}` in {language}; "
                "rename one of them",
                modules[second].source,
            )
            for first, second, symbol in clashes
        )


def of_modules(modules: Sequence[ModuleName], naming: Naming) -> list[str]:
    """Returns each module's identifier. Raises ShaderError, naming both, if two modules get the same one."""
    identifiers = [naming.of_path(module.path) for module in modules]
    refuse_clashes(modules, ([name] for name in identifiers), naming.language)
    return identifiers
