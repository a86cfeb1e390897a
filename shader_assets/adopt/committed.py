"""Works out `copy_to` from the `.spv` files that a tree already holds, so that a build replaces them.

Each such committed file is matched to the shader that it was compiled from, by its name, folder, stage and
entry point. Then as few `copy_to` patterns as possible are chosen that give those paths.
"""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import product, takewhile

from msgspec import Struct, structs

from shader_assets.adopt.guess import Draft, Guess
from shader_assets.adopt.nearby import nearest
from shader_assets.adopt.patterns import most_shared_first
from shader_assets.adopt.tree import Tree
from shader_assets.base.grouping import grouped
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import ShaderError, first_few, printable
from shader_assets.layout.reflect import reflect
from shader_assets.project import copies
from shader_assets.project.discovery import extension
from shader_assets.project.model import Project
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv import grammar
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import STAGE_OF_MODEL, TARGETS

_NAMES = ("{stem}.spv", "{name}.spv", "{stem}.{entry}.spv", "{name}.{entry}.spv", "{stem}_{entry}.spv")
"""The patterns for a copy's file name that suit any shader."""


class _Match(Struct, frozen=True):
    """A committed `.spv` file, and a module of the project that it may have been compiled as."""

    module: ModuleName
    file: str
    nearness: tuple[bool, int, bool]
    """Greater for a likelier match: whether the file is beside the source, how many folder names their paths
    share at both ends, and whether the file's name follows one of `_NAMES`."""
    names: tuple[str, ...]
    """The `copy_to` patterns that give the file's name, the most general first."""
    entry_name: str
    """The entry point's name in the committed file."""

    def patterns(self) -> list[str]:
        """Returns the `copy_to` patterns that give the file's path, the most general first."""
        return [at + name for at in _folder_patterns(self.module.source, self.file) for name in self.names]


def oldest_vulkan(tree: Tree) -> int | None:
    """Returns the minor version of Vulkan that the tree's oldest SPIR-V is for, or None if it has none.

    The engine loads those modules, so it has at least that version. SPIR-V 1.4 is for Vulkan 1.1 with an
    extension, and gives 1.
    """
    versions = []
    for path in tree.paths:
        if extension(path) == "spv":
            try:
                versions.append(Module.parse(tree.read(path) or b"").version[1])
            except ShaderError:
                # It may be a pointer file of Git LFS, so the oldest Vulkan is the safe guess.
                versions.append(0)
    if not versions:
        return None
    spirv = max(target.spirv for target in TARGETS.values() if target.spirv <= min(versions))
    return min(target.vulkan for target in TARGETS.values() if target.spirv == spirv)


def with_copies(draft: Draft, tree: Tree, project: Project) -> Draft:
    """Returns the draft with `copy_to` and `entry_name` set so that a build replaces the tree's `.spv` files.

    `project` is the draft as it has just been built. The result also has notes about files that no build will
    replace, and about bindings that would move.
    """
    files = [path for path in tree.paths if extension(path) == "spv" and not path.startswith(f"{draft.out}/")]
    if not files:
        return draft
    if draft.for_d3d12:  # One pattern would give a shader's DXIL the path of its SPIR-V.
        note = f"a build will not replace {first_few(files)}: for two targets, `copy_to` needs {{target}}"
        return structs.replace(draft, notes=(*draft.notes, note))
    built = {shader.path: shader for shader_set in project.sets for shader in shader_set.shaders}
    modules = {path: list(shader.modules(shader.targets[0])) for path, shader in built.items()}
    stages = {(path, entry): stage for path, shader in built.items() for entry, stage in shader.entries}
    # What is left out has files too, which no other shader may take.
    sources = [module for own in modules.values() for module in own]
    sources += [ModuleName(shader.path) for shader in draft.left_out]
    matches = _clear_matches(_candidate_matches(tree, files, sources, stages))
    matches = [match for match in matches if match.module.source in built]
    chosen = _choose_patterns(matches, modules, files)
    if usual := _usual_pattern(chosen, len(modules)):
        chosen |= dict.fromkeys(_shaders_free_to_use(usual, chosen, modules, files), usual)

    written = {_path(pattern, module) for path, pattern in chosen.items() for module in modules[path]}
    replaced = [match for match in matches if match.file in written]
    by_shader = {match.module.source: match for match in replaced}
    shaders = tuple(
        _with_copy(guess, chosen.get(guess.path), by_shader.get(guess.path)) for guess in draft.shaders
    )
    notes = _notes(files, written, [path for path in modules if chosen and path not in chosen])
    moved = _moved_bindings(tree, project, replaced)
    return structs.replace(draft, shaders=shaders, copy_to=usual, notes=(*draft.notes, *notes, *moved))


def _path(pattern: str, module: ModuleName) -> str:
    """Returns the path that a `copy_to` pattern gives a module. The pattern names no stage, set or target."""
    return copies.path(pattern, module, stage=None, set_name="", target="")


def _name_patterns(module: ModuleName) -> Iterator[str]:
    """Yields the `copy_to` patterns for the file names that a module's committed file may have.

    `blur_frag.spv` and `blur.spv`, for `blur.frag`, have no field in `copy_to`, and so are spelled out.
    """
    yield from _NAMES
    stem = posixpath.basename(_path("{stem}", module))
    if not {"{", "}"} & set(stem):
        yield from (f"{stem.replace('.', '_')}.spv", f"{stem.partition('.')[0]}.spv")


def _folder_patterns(source: str, file: str) -> Iterator[str]:
    """Yields the `copy_to` patterns that lead from a source's folder to a file's, each with its last `/`.

    For `fx/a.frag` and `fx/spv/a.spv` the first is `{dir}/spv/`. It yields none if shaders.toml cannot spell
    the file's folder.
    """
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
    """Returns the stage and name of the only entry point in a `.spv` file.

    A library, which has none, gives `(None, "main")`. The result is None for a file that no build would have
    made: one that is invalid or has several entry points.
    """
    try:
        points = Module.parse(tree.read(file) or b"").entry_points
    except ShaderError:
        return None
    if len(points) != 1 or len(points[0].words) < 3:
        return None if points else (None, "main")
    return STAGE_OF_MODEL.get(grammar.name_of("ExecutionModel", points[0].words[0])), points[0].string(2)


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    """Returns how many items at the start of two lists of names are equal."""
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _candidate_matches(
    tree: Tree,
    files: Sequence[str],
    modules: Sequence[ModuleName],
    stages: dict[tuple[str, str | None], str | None],
) -> Iterator[_Match]:
    """Yields the likeliest matches between modules and the `.spv` `files` whose name, stage and entry fit.

    The two nearest of each module and of each file are among them. `stages` has each module's stage, by its
    source's path and entry point.
    """
    points = {file: point for file in files if (point := _entry_point(tree, file))}
    # By a file's name, stage and entry point, or by its name alone for modules whose stage is not known.
    offered: dict[tuple[str | None, ...], list[str]] = {}
    for file, point in points.items():
        for kind in ((), point):
            offered.setdefault((posixpath.basename(file), *kind), []).append(file)
    forms = [grouped(_name_patterns(module), partial(_path, module=module)) for module in modules]
    wanted: dict[tuple[tuple[str | None, ...], bool], list[tuple[int, int]]] = {}
    for index, module in enumerate(modules):
        stage = stages.get((module.source, module.entry))
        kinds = list(product((stage, None), {"main", module.entry})) if stage else [()]
        for (rank, (name, names)), needed in product(enumerate(forms[index].items()), kinds):
            if (key := (name, *needed)) in offered:
                wanted.setdefault((key, names[0] in _NAMES), []).append((index, rank))
    order, pairs = {file: index for index, file in enumerate(files)}, set[tuple[int, int, int]]()
    for (key, _), askers in wanted.items():
        sources = [posixpath.dirname(modules[index].source) for index, _ in askers]
        places = [posixpath.dirname(file) for file in offered[key]]
        near = {*nearest(sources, places), *((source, place) for place, source in nearest(places, sources))}
        pairs.update((*askers[source], order[offered[key][place]]) for source, place in near)
    for index, _, number in sorted(pairs):  # Ties between patterns go to the first match.
        module, file = modules[index], files[number]
        own, other = module.source.split("/")[:-1], file.split("/")[:-1]
        shared = _common_start(own, other) + _common_start(own[::-1], other[::-1])
        names = forms[index][posixpath.basename(file)]
        yield _Match(module, file, (own == other, shared, names[0] in _NAMES), tuple(names), points[file][1])


def _clear_matches(matches: Iterator[_Match]) -> list[_Match]:
    """Returns the matches that are nearer than every other match of their file, and of their module."""
    competing: dict[str | ModuleName, list[_Match]] = {}
    for match in matches:
        competing.setdefault(match.file, []).append(match)
        competing.setdefault(match.module, []).append(match)
    wins: Counter[_Match] = Counter()
    for group in competing.values():
        best, *rest = sorted(group, key=lambda match: match.nearness, reverse=True)
        wins[best] += not rest or rest[0].nearness < best.nearness
    return [match for match, count in wins.items() if count == 2]


def _choose_patterns(
    matches: Sequence[_Match], modules: dict[str, list[ModuleName]], files: Sequence[str]
) -> dict[str, str]:
    """Returns a `copy_to` pattern, by path, for each shader with a matched file, using few distinct ones.

    `modules` has each shader's modules, and `files` all the committed files. No two modules get one path, and
    none gets a file that is not its own. A shader for which no pattern does that is left out.
    """
    owners = {match.file: match.module for match in matches}
    present = {file.lower() for file in files}

    @cache
    def fits(pattern: str, source: str) -> bool:
        """Returns whether the pattern gives each of a shader's modules its own file, or a new path."""
        own = modules[source]
        places = {_path(pattern, module): module for module in own}
        distinct = len({place.lower() for place in places}) == len(own)
        return distinct and all(owners.get(at) == m or at.lower() not in present for at, m in places.items())

    # One namesake in a far folder may be anything, such as a test's expected result.
    patterns = {match: match.patterns() for match in matches}
    folder_uses = Counter(folder for own in patterns.values() for folder in set(map(posixpath.dirname, own)))
    options: dict[str, dict[str, None]] = {}
    for match, own in patterns.items():
        is_certain = match.nearness[0] or len(modules) == 1
        if is_certain or any(folder_uses[posixpath.dirname(pattern)] > 1 for pattern in own):
            fitting = (pattern for pattern in own if fits(pattern, match.module.source))
            options.setdefault(match.module.source, {}).update(dict.fromkeys(fitting))
    chosen, taken = {}, set[str]()
    for pattern, paths in most_shared_first(options):
        for path in paths:
            if taken.isdisjoint(places := {_path(pattern, module).lower() for module in modules[path]}):
                chosen[path] = pattern
                taken |= places
    return chosen


def _usual_pattern(chosen: dict[str, str], shaders: int) -> str | None:
    """Returns the `copy_to` pattern that at least half of all the shaders have, or None.

    `chosen` has the patterns by shader, and `shaders` is the number of all shaders. A pattern that spells out
    one shader's name does not count.
    """
    general = Counter(pattern for pattern in chosen.values() if posixpath.basename(pattern) in _NAMES)
    return next((pattern for pattern, count in general.most_common(1) if 2 * count >= shaders), None)


def _shaders_free_to_use(
    pattern: str, chosen: dict[str, str], modules: dict[str, list[ModuleName]], files: Sequence[str]
) -> list[str]:
    """Returns the shaders that have no pattern in `chosen`, and can safely be given `pattern`.

    That is so if it gives all their modules paths inside the tree that no committed file or other copy has.
    """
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


def _with_copy(shader: Guess, pattern: str | None, match: _Match | None) -> Guess:
    """Returns a shader's settings with `copy_to` set to `pattern`, and the `entry_name` that `match` shows.

    The host asks for the entry point by the name that it has in the committed file.
    """
    name = None
    if match and LANGUAGES[shader.language].names_entries and match.module.entry != "main":
        name = "main" if match.entry_name == "main" else "source"
    return structs.replace(shader, copy_to=pattern, entry_name=name)


def _moved_bindings(tree: Tree, project: Project, matches: Sequence[_Match]) -> Iterator[str]:
    """Yields a note for each committed file that uses a binding which the module to replace it lacks.

    The host has the committed modules' numbers, which a build script's shifts or defines may have set.
    """
    folders = {
        shader.path: project.out / shader.targets[0] / shader_set.name
        for shader_set in project.sets
        for shader in shader_set.shaders
    }
    for match in matches:
        built = folders[match.module.source] / f"{match.module.path}.spv"
        try:
            old, new = (
                reflect(Module.parse(data)) for data in (tree.read(match.file) or b"", built.read_bytes())
            )
        except (ShaderError, FileNotFoundError):  # An entry point inside `#if` may have no module.
            continue
        used = {(slot.set, slot.binding) for slot in old.descriptors if slot.used}
        if lost := used - {(slot.set, slot.binding) for slot in new.descriptors}:
            yield (
                f"{match.file} uses (set {min(lost)[0]}, binding {min(lost)[1]}), and the module that will "
                "replace it does not; check the shifts and defines before you build"
            )


def _notes(files: Sequence[str], written: set[str], without: Sequence[str]) -> Iterator[str]:
    """Yields the report's lines about which committed `.spv` files a build will replace, and which not.

    `files` are all of them, `written` has the paths of all copies, and `without` the shaders that get no
    copy.
    """
    others = [file for file in files if file not in written]
    if written:
        renewed = len(files) - len(others)
        yield f"added copy_to, so a build replaces {renewed} of the {len(files)} .spv files here"
    if others:
        yield f"a build will not replace {first_few(others)}: no shader that builds is clearly the source"
    if without:
        yield f"set no copy_to for {first_few(without)}: found no free path that fits your .spv files"
