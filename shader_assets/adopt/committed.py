"""Works out `copy_to` from the modules that a tree already holds."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec import Struct, structs

from shader_assets.adopt.guess import Draft, Guess
from shader_assets.adopt.tree import Tree
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import ShaderError, first_few, printable
from shader_assets.layout.reflect import reflect
from shader_assets.project import copies
from shader_assets.project.discovery import extension
from shader_assets.project.model import Project
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv import grammar
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import STAGES

_NAMES = ("{stem}.spv", "{name}.spv", "{stem}.{entry}.spv", "{name}.{entry}.spv", "{stem}_{entry}.spv")


class _Claim(Struct, frozen=True):
    """That a committed file was made from a module's source."""

    module: ModuleName
    file: str
    nearness: tuple[bool, int, bool]
    patterns: tuple[str, ...]
    """Those that give the file's path, the most general first."""
    entry_name: str
    """In the committed file."""


def with_copies(draft: Draft, tree: Tree, project: Project) -> Draft:
    """`project` is the draft as it has just been built."""
    files = [path for path in tree.paths if extension(path) == "spv" and not path.startswith(f"{draft.out}/")]
    if not files:
        return draft
    built = {shader.path: shader for each in project.sets for shader in each.shaders}
    modules = {path: list(shader.modules(shader.targets[0])) for path, shader in built.items()}
    stages = {(path, entry): stage for path, shader in built.items() for entry, stage in shader.entries}
    # What is left out has files too, which no other shader may take.
    sources = [m for each in modules.values() for m in each] + [ModuleName(e.path) for e in draft.left_out]
    claims = [each for each in _settled(_claims(tree, files, sources, stages)) if each.module.source in built]
    chosen = _chosen(claims, modules, files)
    if usual := _usual(chosen, len(modules)):
        chosen |= dict.fromkeys(_free_for(usual, chosen, modules, files), usual)

    written = {_path(pattern, module) for path, pattern in chosen.items() for module in modules[path]}
    names = {each.module.source: each for each in claims if each.file in written}
    shaders = tuple(_placed(each, chosen.get(each.path), names.get(each.path)) for each in draft.shaders)
    notes = _notes(files, written, [path for path in modules if chosen and path not in chosen])
    moved = _moved_bindings(tree, project, [each for each in claims if each.file in written])
    return structs.replace(draft, shaders=shaders, copy_to=usual, notes=(*draft.notes, *notes, *moved))


def _path(pattern: str, module: ModuleName) -> str:
    return copies.path(pattern, module, stage=None, set_name="", target="")


def _file_names(module: ModuleName) -> Iterator[str]:
    """The patterns for the name. `blur_frag.spv` and `blur.spv` have no placeholder, and are spelled out."""
    yield from _NAMES
    stem = posixpath.basename(_path("{stem}", module))
    if not {"{", "}"} & set(stem):
        yield from (f"{stem.replace('.', '_')}.spv", f"{stem.partition('.')[0]}.spv")


def _folders(source: str, file: str) -> Iterator[str]:
    """The patterns for the way from a source's folder to a file's, each with its last `/`."""
    own, other = (f"{posixpath.dirname(path)}/".lstrip("/") for path in (source, file))
    if own == other:
        yield "{dir}/"
    elif printable(other) == other.lstrip() and not {"{", "}", "\\"} & set(other):
        if other.startswith(own):
            yield "{dir}/" + other.removeprefix(own)
        if f"/{other}".endswith(f"/{own}"):
            yield other.removesuffix(own) + "{dir}/"
        yield other
        if own:
            yield "{dir}/" + posixpath.relpath(f"/{other}", f"/{own}") + "/"


def _entry_point(tree: Tree, file: str) -> tuple[str | None, str] | None:
    """The stage and name of a module's only entry point. None for a file that no build would have made."""
    try:
        points = Module.parse(tree.read(file) or b"").entry_points
    except ShaderError:
        return None
    if len(points) != 1 or len(points[0].words) < 3:
        return None if points else (None, "main")
    models = grammar.values_of("ExecutionModel")
    stage = next((each.name for each in STAGES.values() if models[each.model] == points[0].words[0]), None)
    return stage, points[0].string(2)


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    """How many names both start with."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _claims(
    tree: Tree,
    files: Sequence[str],
    modules: Sequence[ModuleName],
    stages: dict[tuple[str, str | None], str | None],
) -> Iterator[_Claim]:
    by_name: dict[str, list[tuple[str, str | None, str]]] = {}
    for file in files:
        if point := _entry_point(tree, file):
            by_name.setdefault(posixpath.basename(file), []).append((file, *point))
    for module in modules:
        forms: dict[str, list[str]] = {}
        for form in _file_names(module):
            forms.setdefault(_path(form, module), []).append(form)
        own, stage = module.source.split("/")[:-1], stages.get((module.source, module.entry))
        for name, fitting in forms.items():
            for file, its_stage, entry in by_name.get(name, ()):
                if stage and (its_stage not in (stage, None) or entry not in ("main", module.entry)):
                    continue
                other = file.split("/")[:-1]
                shared = _common(own, other) + _common(own[::-1], other[::-1])
                patterns = tuple(at + form for at in _folders(module.source, file) for form in fitting)
                yield _Claim(module, file, (own == other, shared, fitting[0] in _NAMES), patterns, entry)


def _settled(claims: Iterator[_Claim]) -> list[_Claim]:
    """Those that are nearer than any other claim on their file, and than any other of their module."""
    rivals: dict[str | ModuleName, list[_Claim]] = {}
    for claim in claims:
        rivals.setdefault(claim.file, []).append(claim)
        rivals.setdefault(claim.module, []).append(claim)
    wins: Counter[_Claim] = Counter()
    for group in rivals.values():
        best, *rest = sorted(group, key=lambda claim: claim.nearness, reverse=True)
        wins[best] += not rest or rest[0].nearness < best.nearness
    return [claim for claim, count in wins.items() if count == 2]


def _chosen(
    claims: Sequence[_Claim], modules: dict[str, list[ModuleName]], files: Sequence[str]
) -> dict[str, str]:
    """A pattern for each shader that shows one, and as few patterns as will do."""
    owners = {claim.file: claim.module for claim in claims}
    present = {file.lower() for file in files}

    def fits(pattern: str, own: Sequence[ModuleName]) -> bool:
        places = {_path(pattern, module): module for module in own}
        distinct = len({place.lower() for place in places}) == len(own)
        return distinct and all(owners.get(at) == m or at.lower() not in present for at, m in places.items())

    # One namesake in a far folder may be anything, such as a test's expected result.
    ways = Counter(way for claim in claims for way in {posixpath.dirname(each) for each in claim.patterns})
    options: dict[str, dict[str, None]] = {}
    for claim in claims:
        is_shown = claim.nearness[0] or len(modules) == 1
        if is_shown or any(ways[posixpath.dirname(each)] > 1 for each in claim.patterns):
            fitting = (each for each in claim.patterns if fits(each, modules[claim.module.source]))
            options.setdefault(claim.module.source, {}).update(dict.fromkeys(fitting))
    chosen, taken = {}, set[str]()
    while best := Counter(pattern for each in options.values() for pattern in each).most_common(1):
        pattern = best[0][0]
        for path in [path for path, each in options.items() if pattern in each]:
            del options[path]
            if taken.isdisjoint(places := {_path(pattern, module).lower() for module in modules[path]}):
                chosen[path] = pattern
                taken |= places
    return chosen


def _usual(chosen: dict[str, str], shaders: int) -> str | None:
    """The pattern of at least half the shaders, if it can serve any."""
    general = Counter(each for each in chosen.values() if posixpath.basename(each) in _NAMES)
    return next((pattern for pattern, count in general.most_common(1) if 2 * count >= shaders), None)


def _free_for(
    pattern: str, chosen: dict[str, str], modules: dict[str, list[ModuleName]], files: Sequence[str]
) -> list[str]:
    """The shaders without a committed module to which the pattern gives new paths, inside the tree."""
    places = {
        path: [_path(chosen.get(path, pattern), module).lower() for module in own]
        for path, own in modules.items()
    }
    uses = Counter([*(file.lower() for file in files), *(at for own in places.values() for at in own)])
    return [
        path
        for path, own in places.items()
        if path not in chosen and all(uses[at] == 1 and not at.startswith("../") for at in own)
    ]


def _placed(shader: Guess, pattern: str | None, claim: _Claim | None) -> Guess:
    """The host asks for the entry point by the name that it has in the committed file."""
    name = None
    if claim and LANGUAGES[shader.language].names_entries and claim.module.entry != "main":
        name = "main" if claim.entry_name == "main" else "source"
    return structs.replace(shader, copy_to=pattern, entry_name=name)


def _moved_bindings(tree: Tree, project: Project, claims: Sequence[_Claim]) -> Iterator[str]:
    """The host has the committed modules' numbers, which a build script's shifts or defines may have set."""
    folders = {
        shader.path: project.out / shader.targets[0] / each.name
        for each in project.sets
        for shader in each.shaders
    }
    for claim in claims:
        built = folders[claim.module.source] / f"{claim.module.path}.spv"
        try:
            old, new = (
                reflect(Module.parse(data)) for data in (tree.read(claim.file) or b"", built.read_bytes())
            )
        except (ShaderError, FileNotFoundError):  # An entry point inside `#if` may have no module.
            continue
        used = {(each.set, each.binding) for each in old.descriptors if each.used}
        if lost := used - {(each.set, each.binding) for each in new.descriptors}:
            yield (
                f"{claim.file} uses (set {min(lost)[0]}, binding {min(lost)[1]}), and the module that will "
                "replace it does not; check the shifts and defines before you build"
            )


def _notes(files: Sequence[str], written: set[str], without: Sequence[str]) -> Iterator[str]:
    others = [file for file in files if file not in written]
    if written:
        renewed = len(files) - len(others)
        yield f"added copy_to, so a build replaces {renewed} of the {len(files)} .spv files here"
    if others:
        yield f"no build will renew {first_few(others)}: not clearly the module of a shader that builds"
    if without:
        yield f"found no place for a copy of {first_few(without)}"
