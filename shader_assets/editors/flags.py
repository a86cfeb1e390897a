"""Works out the flags of one file: the language, stage, include folders and macros that it is compiled with.

A header has those of a shader that includes it.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from msgspec import Struct, structs

from shader_assets.base import paths, suggestions
from shader_assets.builder import Builder, Plan
from shader_assets.compilers.dxc import compiler as dxc
from shader_assets.compilers.dxc import dxil
from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.slang.messages import MACHINE_READABLE
from shader_assets.compilers.slang_to_dxil.compiler import slangc_arguments
from shader_assets.compilers.unit import Unit
from shader_assets.editors.compiles import Compiles, all_compiles, left_out_hint, macros, variant_words
from shader_assets.errors import ConfigError, ShaderError
from shader_assets.project.entry_points import include_search
from shader_assets.project.globs import escape
from shader_assets.project.lineage import Lineage
from shader_assets.project.model import CONFIG
from shader_assets.project.module_name import ModuleName
from shader_assets.source.includes import Chain, Walker
from shader_assets.source.text import clean
from shader_assets.spirv.target import TARGETS

_MODULES_TRIED = 1024
"""How many modules are searched for one that is sure to include a header."""
_Users = list[tuple[Compiles, str]]
"""The compiles that may read a file, each with the path by which it knows that file."""


class Choice(Struct, frozen=True):
    """Which of a file's compiles the user asks about. Where it leaves several, the first is taken."""

    shader: Path | None = None
    set: str | None = None
    target: str | None = None
    entry: str | None = None
    variant: Sequence[str] = ()


class Variant(Struct, frozen=True):
    """A variant's name, and the macros that it sets. One that it leaves undefined has None."""

    name: str
    defines: dict[str, str | None]


class Flags(Struct, frozen=True):
    """What `flags --json` prints. docs/reference/editors.md describes each field."""

    language: str
    stage: str | None
    include: list[str]
    defines: dict[str, str]
    arguments: list[str]
    project: str
    shader: str
    set: str
    target: str
    entry: str | None
    variant: str | None
    shaders: list[str]
    sets: list[str]
    targets: list[str]
    entries: list[str]
    variants: list[Variant]


def possible_projects(file: Path) -> list[Path]:
    """Returns the folders whose project may use a file, the likeliest first.

    Those have a shaders.toml, and are above the file or else above the current folder. If none is above the
    file, the last is the folder that a build without settings would be run in.
    """
    file, here = Path(os.path.abspath(file)), Path.cwd()
    above, around = (
        [folder for folder in folders if (folder / CONFIG).is_file()]
        for folders in (file.parents, (here, *here.parents))
    )
    is_inside = here in file.parents and here not in (Path.home(), *Path.home().parents)
    return list(dict.fromkeys(above + around + ([] if above else [here if is_inside else file.parent])))


def flags_of(file: Path, builder: Builder, choice: Choice) -> Flags | None:
    """Returns a file's flags, or None if the builder's project does not use the file.

    Raises ConfigError if nothing fits the `choice`, and ShaderError if the shader cannot be compiled at all.
    """
    root = builder.root
    planned = _plan_for(file, builder)
    if not (users := _users(file, planned, choice.target)):
        return None
    if any(user.shader.language != "glsl" and user.shader.path != path for user, path in users):
        planned = builder.plan(dry=True)  # A header needs the entry points of the shaders that include it.
        users = _users(file, planned, choice.target)
    walker = Walker(planned.files.read)
    compiles, name, path = _first_that_reads(_narrowed(users, choice, root), choice, walker)
    unit = compiles.recipe.unit_of(name)
    folders = _include_folders(unit, path, walker)
    include = list(dict.fromkeys(paths.whole(root, folder) for folder in folders))
    own = [other for other, _ in users if other.shader.path == name.source]
    variants = (
        other for other in compiles.names() if other.entry == name.entry and other.variant is not None
    )
    return Flags(
        unit.language,
        unit.stage,
        include,
        macros(unit),
        _arguments(unit, include, planned),
        str(root),
        paths.whole(root, name.source),
        compiles.set,
        compiles.target,
        name.entry,
        name.variant,
        [paths.whole(root, path) for path in dict.fromkeys(other.shader.path for other, _ in users)],
        list(dict.fromkeys(other.set for other in own)),
        [other.target for other in own if other.set == compiles.set],
        [entry for entry, _ in compiles.recipe.modules.entries if entry],
        [
            Variant(
                other.variant or "", {axis: None if axis in other.undefined else n for axis, n in other.axes}
            )
            for other in variants
        ],
    )


def _plan_for(file: Path, builder: Builder) -> Plan:
    """Returns the project's plan, without preprocessing any other shader to find its entry points."""
    path = paths.relative(os.path.realpath(file), os.path.realpath(builder.root))
    return builder.plan(dry=True, select=[escape(path), escape(paths.relative(file, builder.root))])


def _users(file: Path, planned: Plan, target: str | None) -> _Users:
    """Returns a shader's own compiles, or if the file is no shader, those of the shaders that include it."""
    root, every = planned.project.root, all_compiles(planned, target)

    @cache
    def is_file(path: str) -> bool:
        """Returns whether a path of the project leads to the file, by whatever links or letter case."""
        return (root / path).is_file() and file.samefile(root / path)

    if own := [(compiles, compiles.shader.path) for compiles in every if is_file(compiles.shader.path)]:
        # Links can make several shaders of one file.
        return [user for user in own if user[1] == paths.relative(file, root)] or own
    lineage = Lineage(planned.files.read)
    found = ((compiles, next(filter(is_file, lineage.files(compiles.shader)), "")) for compiles in every)
    return [user for user in found if user[1]]


def _narrowed(users: _Users, choice: Choice, root: Path) -> _Users:
    """Returns those of a file's users that fit a choice. Raises ConfigError, with what there is to choose."""

    def keep(what: str, word: str | None, words_of: Callable[[Compiles], Iterable[str | None]]) -> _Users:
        """Returns the users that have a word among their own, or all if there is no word."""
        if kept := [user for user in users if word is None or word in words_of(user[0])]:
            return kept
        known = dict.fromkeys(filter(None, (other for user, _ in users for other in words_of(user))))
        hint = suggestions.hint(word or "", known, "`--json` lists them") if known else ""
        hint += left_out_hint(user for user, _ in users) if what == "variant" else ""
        raise ConfigError(f"{users[0][1]} has no {what} {word}{hint}")

    shader = paths.relative(choice.shader, root) if choice.shader else None
    users = keep("shader", shader, lambda user: [user.shader.path])
    users = keep("set", choice.set, lambda user: [user.set])
    users = keep("entry point", choice.entry, lambda user: dict(user.recipe.modules.entries))
    for word in choice.variant:
        users = keep(
            "variant", word, lambda user: (own for name in user.names() for own in variant_words(name))
        )
    return users


def _first_that_reads(users: _Users, choice: Choice, walker: Walker) -> tuple[Compiles, ModuleName, str]:
    """Returns the first module of a choice that is sure to read the file, or else its first module.

    A header under `#if FOG` thus gets a variant with fog. The module's name comes between its user's parts.
    """
    modules = (
        (compiles, name, path)
        for compiles, path in users
        if not compiles.shader.problem
        for name in compiles.names(choice.variant)
        if choice.entry in (None, name.entry)
    )
    if not (tried := list(islice(modules, _MODULES_TRIED))):
        if problem := (shader := users[0][0].shader).problem:
            raise ShaderError([problem.at(shader.path)])
        words = " and ".join(filter(None, (choice.entry, *choice.variant)))
        raise ConfigError(
            f"{users[0][1]} has no module with {words}{left_out_hint(user for user, _ in users)}"
        )
    for compiles, name, path in tried:
        if path == name.source or path in _sure_includes(compiles.recipe.unit_of(name), walker):
            return compiles, name, path
    return tried[0]


def _sure_includes(unit: Unit, walker: Walker) -> dict[str, Chain]:
    """Returns the files that a compile is sure to read, each with the includes that lead to it."""
    search = include_search(unit.path, unit.language, unit.options.include)
    try:
        return walker.must_include(structs.replace(search, macros=macros(unit))).chains
    except ShaderError:  # The build reports a file that cannot be read.
        return {}


def _include_folders(unit: Unit, path: str, walker: Walker) -> tuple[str, ...]:
    """Returns the include folders with which the file at `path`, taken alone, finds what it does in a unit.

    glslang and DXC also look beside the files that include a header. Those folders come first if it matters.
    """
    folders = unit.options.include
    if path == unit.path or unit.language == "slang":
        return folders
    chain = _sure_includes(unit, walker).get(path, ((unit.path, 0),))
    wider = (*(posixpath.dirname(outer) for outer, _ in chain), *folders)
    searches = (include_search(path, unit.language, where) for where in (folders, wider))
    alone, within = (walker.may_include(search, ("include",), {}).sources.keys() for search in searches)
    return folders if alone == within else wider


def _arguments(unit: Unit, include: Sequence[str], planned: Plan) -> list[str]:
    """Returns the arguments for glslang, dxc or slangc, with whole paths, less the source and output."""
    unit = structs.replace(unit, options=structs.replace(unit.options, include=tuple(include)))
    if unit.language == "glsl":
        words = glslang.arguments(unit, clean(planned.files.read(unit.path) or b"", unit.path))
        words = [
            paths.whole(planned.project.root, word) if re.fullmatch(r"[^-].*\.conf", word) else word
            for word in words
        ]
    elif unit.language == "hlsl":
        words = (dxil if TARGETS[unit.target].is_dxil else dxc).arguments(unit)
    else:
        words = slangc_arguments(unit) if TARGETS[unit.target].is_dxil else slang.arguments(unit)
        words.remove(MACHINE_READABLE)
    words.remove(unit.argument())
    return words
