"""Makes the first draft of a shaders.toml for `init`, from what a tree shows without compiling it."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from operator import itemgetter

from msgspec import structs

from shader_assets.adopt import clues
from shader_assets.adopt.guess import Draft, Guess, LeftOut
from shader_assets.adopt.listed import Lists
from shader_assets.adopt.tree import Tree
from shader_assets.base.grouping import grouped
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import first_few
from shader_assets.project import discovery
from shader_assets.project.model import Entries, Settings
from shader_assets.source.directives import Source
from shader_assets.spirv.target import STAGES

_SLANG_VULKAN = 1
"""Slang's own SPIR-V writer starts at SPIR-V 1.3."""
_HEAD_BYTES = 2**16
_NO_MAIN = "it has no main() and no #version, and nothing includes it"
_NO_STAGE = "neither its name nor its code shows its stage"
_NO_ENTRY_POINT = "it has no function that is clearly an entry point of one stage"


def is_source(path: str) -> bool:
    """Returns whether a build looks at a file by its extension alone, even if no glob names it."""
    return discovery.extension(path) in discovery.SOURCE_EXTENSIONS


def survey(tree: Tree, vulkan: int, defines: Mapping[str, str]) -> tuple[Draft, set[str]]:
    """Returns the first draft for a tree, and the paths of the files that others include.

    `vulkan` is the lowest minor version to consider, and `defines` are the macros that the user gave.
    """
    paths = [p for p in tree.paths if is_source(p) or discovery.extension(p) in clues.OTHER_EXTENSIONS]
    lists = Lists(tree, defines)
    listed = lists.shaders()
    paths = sorted({*paths, *listed})
    needs = {path: tree.include_folders(path) for path in paths}
    included = {other for path in paths for other in tree.reached(path, needs[path]) if other != path}
    shaders, left_out, shader_like_includes, other_files = [], [], [], []
    for path in paths:
        found = listed.get(path) or _guess(tree, path, needs[path], path in included)
        if isinstance(found, Guess) and found.listed:
            shaders.append(_completed(structs.replace(found, include=needs[path]), found.entries))
        elif isinstance(found, Guess):
            shaders.append(found)
        elif found:
            left_out.append(found)
        elif is_source(path) and discovery.classify(path, Settings(), tree.read):
            shader_like_includes.append(path)
        else:
            other_files.append(path)

    shared = _shared_folders(tree, shaders)
    for index, shader in enumerate(shaders):
        if _finds_its_own(tree, shader, shared):
            shaders[index] = structs.replace(shader, include=())
    if any(shader.language in ("hlsl", "slang") for shader in shaders):
        vulkan = max(vulkan, _SLANG_VULKAN)
    placed = {
        *shader_like_includes,
        *(shader.path for shader in shaders),
        *(omitted.path for omitted in left_out),
    }
    notes = [*lists.notes, *_passed_over(tree, placed, included)]
    if lists.paths and (unlisted := [shader.path for shader in shaders if not shader.listed]):
        notes.append(f"guessed the settings of {first_few(unlisted)}, which no ShaderMake list names")
    draft = Draft(
        tuple(shaders),
        tuple(left_out),
        tuple(shader_like_includes),
        notes=tuple(notes),
        lists=tuple(lists.paths),
        defines=tuple(defines.items()),
        other_files=tuple(other_files),
        foreign=tuple(sorted(at for at, files in tree.foreign.items() if any(map(is_source, files)))),
        include=shared,
        vulkan=vulkan,
        out=_free_folder({path.partition("/")[0].lower() for path in paths}),
    )
    return draft, included


def _shared_folders(tree: Tree, shaders: Iterable[Guess]) -> tuple[str, ...]:
    """Returns the include folders for the whole project, the most needed first.

    A folder is left out if earlier ones would hide its headers from all the shaders that need it.
    """
    needs = grouped(((folder, shader) for shader in shaders for folder in shader.include), itemgetter(0))
    shared: list[str] = []
    for folder in sorted(needs, key=lambda folder: -len(needs[folder])):
        if any(_finds_its_own(tree, shader, [*shared, *shader.include]) for _, shader in needs[folder]):
            shared.append(folder)
    return tuple(shared)


def _finds_its_own(tree: Tree, shader: Guess, include: Sequence[str]) -> bool:
    """Returns whether these include folders lead a shader to its own headers, and to no namesakes."""
    return list(tree.reached(shader.path, include)) == list(tree.reached(shader.path, shader.include))


def _passed_over(tree: Tree, placed: Collection[str], included: Collection[str]) -> Iterator[str]:
    """Yields a note for each file that is not `placed` in the draft and that looks like a shader."""
    for path in tree.paths:
        if path in placed or (extension := discovery.extension(path)) == "spv":
            continue
        if language := clues.FOREIGN_LANGUAGES.get(extension):
            yield f"skipped {path}: {language} is not supported as a source language"
            continue
        is_usual = is_source(path) or extension in clues.OTHER_EXTENSIONS | clues.HEADER_EXTENSIONS
        text = tree.text(path) if is_usual else tree.text(path, _HEAD_BYTES)
        source = Source("" if "\0" in text else text)
        has_entry = is_usual and clues.looks_like_shader(source)
        if path in included:
            if has_entry:
                yield f"treated {path} as an include file, although it has an entry point"
        elif is_source(path):
            yield f"skipped {path}: found no entry point in it, and nothing includes it"
        elif has_entry or clues.starts_as_glsl(source):
            yield f"skipped {path}: it looks like a shader; to build it, name it in `sources` and a rule"


def _free_folder(taken: Collection[str]) -> str:
    """Returns the first of `build`, `build2` and so on that is not `taken`, for the output.

    Discovery skips the output folder, so it must be none that holds shaders.
    """
    return next(name for n in count(1) if (name := "build" if n == 1 else f"build{n}") not in taken)


def _guess(tree: Tree, path: str, include: tuple[str, ...], included: bool) -> Guess | LeftOut | None:
    """Returns how to build a file, or why it is left out, or None for an include or any other file.

    `include` are the folders that it needs, and `included` says that another file includes it.
    """
    own, whole = tree.source(path), tree.whole_code(path, include)
    language, seen = (
        discovery.language_by_name(path),
        clues.language([own]) or clues.language(tree.reached(path, include).values()),
    )
    if not is_source(path) and not seen:
        return None
    if language == "glsl":
        language = seen or language
    shader = discovery.classify(path, Settings(language=language), tree.read)
    if shader and shader.problem and shader.path != path:  # A trial would know it by another name.
        return LeftOut(path, language, shader.problem.text)
    if shader and (shader.problem or LANGUAGES[language].prebuilt):
        return Guess(path, language)
    guess, name = Guess(path, language, include=include), posixpath.basename(path)
    has_attribute = shader and language != "glsl" and shader.entries[0][0] != "main"
    if shader and (has_attribute or clues.has_main(whole)):
        return _completed(guess, shader.entries)
    if included:
        return None
    if language != "glsl":
        named = shader.entries[0][1] if shader else clues.stage_in_name(name)
        if entries := clues.hlsl_entries(own, whole, named):
            return _completed(structs.replace(guess, entries=entries), entries)
        return LeftOut(path, language, _NO_ENTRY_POINT) if shader or clues.has_main(own.code) else None
    if shader:  # With a #version it may be a library, and the trial will show that.
        return _completed(guess, shader.entries) if seen else LeftOut(path, language, _NO_MAIN)
    if not clues.has_main(whole):
        return None
    if stage := clues.glsl_stage(name, whole):
        return _completed(structs.replace(guess, stage=stage), ((None, stage),))
    return LeftOut(path, language, _NO_STAGE)


def _completed(guess: Guess, entries: Entries) -> Guess:
    """Returns a guess with the Vulkan version that its entry points' stages need, and its modules' names."""
    return structs.replace(
        guess,
        vulkan=max(STAGES[stage].vulkan if stage else 0 for _, stage in entries),
        modules=tuple(f"{guess.path}.{name}" if name else guess.path for name, _ in entries),
    )
