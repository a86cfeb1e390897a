"""Turns users' text into identifiers, the same way for every host language."""

import re
from collections.abc import Callable, Iterable, Sequence

from shader_assets.emit.model import Embedded, ModuleName
from shader_assets.errors import Diagnostic, ShaderError

Spell = Callable[[str], str]
"""Gives the identifier for a text in one host language."""

_NOT_IN_IDENTIFIER = re.compile(r"[^A-Za-z0-9_]")


def identifier(text: str) -> str:
    """`text` with `_` for each character that an identifier cannot hold, and before a leading digit."""
    name = _NOT_IN_IDENTIFIER.sub("_", text)
    return name if name and not name[0].isdigit() else f"_{name}"


def escape(name: str, reserved: frozenset[str]) -> str:
    """`name`, with `_` added if it is reserved.

    `class_` becomes `class__` even where there is no `class`: that keeps the mapping one to one, and
    a new member never takes over the name of an old one.
    """
    return f"{name}_" if name.rstrip("_") in reserved else name


class Scope:
    """Hands out distinct identifiers."""

    def __init__(self, spell: Callable[[str], str], taken: Iterable[str] = ()) -> None:
        self._spell = spell
        self._taken = set(taken)
        self._numbers: dict[str, int] = {}

    def claim(self, text: str) -> str:
        name = wanted = self._spell(text)
        while name in self._taken:
            number = self._numbers[wanted] = self._numbers.get(wanted, 1) + 1
            name = self._spell(f"{wanted.rstrip('_')}_{number}")
        self._taken.add(name)
        return name

    def claim_all(self, texts: Sequence[str]) -> list[str]:
        """A name for each text. Texts that are identifiers already choose first."""
        if "".join(texts).isascii() and all(map(str.isidentifier, texts)):  # The usual case, and far faster.
            return [self.claim(text) for text in texts]
        order = sorted(range(len(texts)), key=lambda index: identifier(texts[index]) != texts[index])
        names = {index: self.claim(texts[index]) for index in order}
        return [names[index] for index in range(len(texts))]


def symbols(module: Embedded, name: str) -> list[str]:
    """Everything that is declared for a module whose array is `name`."""
    found = [name, f"{name}_size"]
    if module.function_offsets:
        found += [f"{name}_function_{n}_offset" for n in range(len(module.function_offsets))]
    for language, _ in module.texts:
        found += [f"{name}_{language}", f"{name}_{language}_size"]
    return found


def refuse_clashes(claims: Iterable[tuple[str, ModuleName]], language: str) -> None:
    """Raises an error for each pair of modules that claim one identifier."""
    owners: dict[str, ModuleName] = {}
    problems: dict[tuple[ModuleName, ModuleName], Diagnostic] = {}
    for name, module in claims:
        owner = owners.setdefault(name, module)
        if owner is not module:
            text = f"{owner.path} and {module.path} are both `{name}` in {language}; rename one of them"
            problems.setdefault((owner, module), Diagnostic(text, module.source))
    if problems:
        raise ShaderError(problems.values())
