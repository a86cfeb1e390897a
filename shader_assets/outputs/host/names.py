"""Turns users' text into identifiers, the same way for every host language."""

import re
from collections.abc import Callable, Iterable, Sequence

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.outputs.host.model import Embedded
from shader_assets.project.module_name import ModuleName

Spell = Callable[[str], str]
"""Gives the identifier for a text in one host language."""
Names = tuple[str, ...]
"""The identifiers of one thing. It is defined under the first."""
Clash = tuple[int, int, str]
"""The indexes of two texts, and an identifier that both want."""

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


def spellings(text: str, spell: Spell) -> Names:
    """The identifiers that a path or a pipeline's name can have.

    Beyond ASCII there are two. The full one has each character's number, and the short one `_` in its place.
    """
    if text.isascii():
        return (spell(text),)
    from unicodedata import normalize

    # Systems differ in whether they store `é` as one character or as two.
    composed = normalize("NFC", text)
    return spell("".join(map(_numbered, text if composed.isascii() else composed))), spell(text)


def _numbered(character: str) -> str:
    number = ord(character)
    return character if number < 0x80 else f"u{number:04X}" if number <= 0xFFFF else f"u{number:08X}"


def share_out(
    texts: Sequence[str], spell: Spell, declared: Callable[[int, str], Iterable[str]] = lambda _, name: [name]
) -> tuple[list[Names], list[Clash]]:
    """Each text's identifiers, and the clashes that leave a text with none.

    An identifier that two texts want goes to neither, so that a new file never takes over the name of an
    old one. `declared` gives all that is declared for the text at an index, under one identifier.
    """
    wanted = [spellings(text, spell) for text in texts]
    owners: dict[str, int] = {}
    lost: dict[tuple[int, str], Clash] = {}
    first_names: dict[str, str] = {}
    for index, names in enumerate(wanted):
        for name in names:
            for symbol in declared(index, name):
                owner, its_name = owners.setdefault(symbol, index), first_names.setdefault(symbol, name)
                if owner != index:
                    clash = lost.setdefault((index, name), (owner, index, symbol))
                    lost.setdefault((owner, its_name), clash)
    if not lost:
        return wanted, []
    kept = [tuple(name for name in names if (index, name) not in lost) for index, names in enumerate(wanted)]
    clashes = {lost[index, names[0]] for index, names in enumerate(wanted) if not kept[index]}
    return kept, sorted(clashes)


def _refuse(clashes: Sequence[Clash], modules: Sequence[ModuleName], language: str) -> None:
    if clashes:
        raise ShaderError(
            Diagnostic(
                f"{modules[first].path} and {modules[second].path} are both `{symbol}` in {language}; "
                "rename one of them",
                modules[second].source,
            )
            for first, second, symbol in clashes
        )


def of_modules(modules: Sequence[ModuleName], spell: Spell, language: str) -> list[Names]:
    """Each one's identifiers. Raises an error for each pair that cannot be told apart."""
    names, clashes = share_out([module.path for module in modules], spell)
    _refuse(clashes, modules, language)
    return names


def of_arrays(
    modules: Sequence[Embedded], spell: Spell, language: str, paths: Sequence[str] | None = None
) -> list[Names]:
    """Like `of_modules`, minding their `symbols`. `paths` stand in for the modules' own."""
    paths = paths or [module.name.path for module in modules]
    names, clashes = share_out(paths, spell, lambda index, name: symbols(modules[index], name))
    _refuse(clashes, [module.name for module in modules], language)
    return names


def of_extras(texts: Sequence[str], spell: Spell) -> list[Names]:
    """Identifiers for what is declared only where its name is free. The caller sees to that."""
    shared, _ = share_out(texts, spell)
    return [(spell(text),) if text.isascii() else names for text, names in zip(texts, shared, strict=True)]
