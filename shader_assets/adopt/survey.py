"""Makes the first draft of a shaders.toml for `init`, from what a tree shows without compiling it."""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from operator import itemgetter

from msgspec import structs

from shader_assets.adopt import clues, hlsl
from shader_assets.adopt.guess import Draft, Guess, LeftOut
from shader_assets.adopt.listed import Lists
from shader_assets.adopt.tree import Tree
from shader_assets.base.grouping import grouped
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import first_few
from shader_assets.project import discovery
from shader_assets.project.model import Entries, Settings, Shader
from shader_assets.source.directives import Source
from shader_assets.spirv.target import RAY_TRACING, STAGES

_SLANG_VULKAN = 1
"""Slang's own SPIR-V writer starts at SPIR-V 1.3."""
_HEAD_BYTES = 2**16
_NO_MAIN = "it has no main() and no #version, and nothing includes it"
_NO_STAGE = "neither its name nor its code shows its stage"


def is_source(path: str) -> bool:
    """Returns whether a build looks at a file by its extension alone, even if no glob names it."""
    return discovery.extension(path) in discovery.SOURCE_EXTENSIONS


def survey(tree: Tree, vulkan: int) -> Draft:
    """Returns the first draft for a tree. `vulkan` is the lowest minor version to consider."""
    paths = [p for p in tree.paths if is_source(p) or discovery.extension(p) in clues.OTHER_EXTENSIONS]
    lists = Lists(tree, tree.defines)
    listed = lists.shaders()
    paths = sorted({*paths, *listed})
    needs = {path: tree.include_folders(path) for path in paths}
    includers: dict[str, list[str]] = {}
    for path in paths:
        for other in list(tree.reached(path, needs[path]))[1:]:
            includers.setdefault(other, []).append(path)
    shaders, left_out, shader_like_includes, other_files = [], [], [], []
    for path in paths:
        found = listed.get(path) or _guess(tree, path, needs[path], includers.get(path, ()))
        if isinstance(found, Guess) and found.listed:
            shaders.append(_completed(structs.replace(found, include=needs[path]), found.entries))
        elif isinstance(found, Guess):
            shaders.append(found)
        elif found:
            left_out.append(found)
        elif is_source(path) and discovery.classify(path, Settings(), tree.read):
            shader_like_includes.append(LeftOut(path, discovery.language_by_name(path), ""))
        else:
            other_files.append(path)

    shared = _shared_folders(tree, shaders)
    for index, shader in enumerate(shaders):
        if _finds_its_own(tree, shader, shared):
            shaders[index] = structs.replace(shader, include=())
    if any(shader.language in ("hlsl", "slang") for shader in shaders):
        vulkan = max(vulkan, _SLANG_VULKAN)
    placed = {file.path for files in (shaders, left_out, shader_like_includes) for file in files}
    notes = list(lists.notes)
    if lists.paths and (unlisted := [shader.path for shader in shaders if not shader.listed]):
        notes.append(f"guessed the settings of {first_few(unlisted)}, which no ShaderMake list names")
    return Draft(
        tuple(shaders),
        tuple(left_out),
        tuple(shader_like_includes),
        passed_over=dict(_passed_over(tree, placed, includers)),
        notes=tuple(notes),
        lists=tuple(lists.paths),
        defines=tuple(tree.defines.items()),
        other_files=tuple(other_files),
        foreign=tuple(sorted(at for at, files in tree.foreign.items() if any(map(is_source, files)))),
        include=shared,
        vulkan=vulkan,
        out=_free_folder({path.partition("/")[0].lower() for path in paths}),
    )


def with_shaders(draft: Draft, tree: Tree, found: Sequence[Shader]) -> Draft:
    """Returns a draft with further shaders, which a build has found with no settings of their own."""
    paths, shaders = {shader.path for shader in found}, list(draft.shaders)
    for shader in found:
        guess = Guess(shader.path, shader.language, include=tree.include_folders(shader.path))
        if _finds_its_own(tree, guess, draft.include):
            guess = structs.replace(guess, include=())
        shaders.append(_completed(guess, shader.entries))
    return structs.replace(
        draft,
        shaders=tuple(shaders),
        passed_over={path: note for path, note in draft.passed_over.items() if path not in paths},
        other_files=tuple(path for path in draft.other_files if path not in paths),
    )


def _shared_folders(tree: Tree, shaders: Iterable[Guess]) -> tuple[str, ...]:
    """Returns the include folders for the whole project: those that the user gave, then the most needed.

    A folder is left out if earlier ones would hide its headers from all the shaders that need it.
    """
    needs = grouped(((folder, shader) for shader in shaders for folder in shader.include), itemgetter(0))
    shared = list(tree.include)
    for folder in sorted(needs, key=lambda folder: -len(needs[folder])):
        if folder not in shared and any(
            _finds_its_own(tree, shader, [*shared, *shader.include]) for _, shader in needs[folder]
        ):
            shared.append(folder)
    return tuple(shared)


def _finds_its_own(tree: Tree, shader: Guess, include: Sequence[str]) -> bool:
    """Returns whether these include folders lead a shader to its own headers, and to no namesakes."""
    return list(tree.reached(shader.path, include)) == list(tree.reached(shader.path, shader.include))


def _passed_over(tree: Tree, placed: Collection[str], included: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yields each file that looks like a shader and is not `placed` in the draft, with a note on it."""
    for path in tree.paths:
        if path in placed or (extension := discovery.extension(path)) == "spv":
            continue
        if language := clues.FOREIGN_LANGUAGES.get(extension):
            yield path, f"skipped {path}: {language} is not supported as a source language"
            continue
        is_usual = is_source(path) or extension in clues.OTHER_EXTENSIONS | clues.HEADER_EXTENSIONS
        text = tree.text(path) if is_usual else tree.text(path, _HEAD_BYTES)
        source = Source("" if "\0" in text else text)
        has_entry = is_usual and clues.looks_like_shader(source)
        if path in included:
            if has_entry:
                yield path, f"treated {path} as an include file, although it has an entry point"
        elif is_source(path) or (extension in clues.OTHER_EXTENSIONS and clues.language([source])):
            yield path, f"skipped {path}: found no entry point in it, and nothing includes it"
        elif has_entry or clues.starts_as_glsl(source):
            yield (
                path,
                f"skipped {path}: it looks like a shader; to build it, name it in `sources` and a rule",
            )


def _free_folder(taken: Collection[str]) -> str:
    """Returns the first of `build`, `build2` and so on that is not `taken`, for the output.

    Discovery skips the output folder, so it must be none that holds shaders.
    """
    return next(name for n in count(1) if (name := "build" if n == 1 else f"build{n}") not in taken)


def _guess(
    tree: Tree, path: str, include: tuple[str, ...], includers: Sequence[str]
) -> Guess | LeftOut | None:
    """Returns how to build a file, or why it is left out, or None for an include or any other file.

    `include` are the folders that it needs, and `includers` the files that include it.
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
    if language != "glsl":
        found = hlsl.with_entries(tree, guess, shader, includers)
        return _completed(*found) if isinstance(found, tuple) else found
    if includers:  # GLSL starts with #version, which no include may have.
        return None
    if shader:  # With a #version it may be a library, and the trial will show that.
        return _completed(guess, shader.entries) if seen else LeftOut(path, language, _NO_MAIN)
    if not clues.has_main(whole):
        return None
    if stage := clues.glsl_stage(name, tree.live(path, include).code) or clues.glsl_stage(name, whole):
        return _completed(structs.replace(guess, stage=stage), ((None, stage),))
    return LeftOut(path, language, _NO_STAGE)


def _completed(guess: Guess, entries: Entries) -> Guess:
    """Returns a guess with what follows from its entry points: the Vulkan that they need, and its modules."""
    has_ray_stages = len(entries) > 1 and all(stage in RAY_TRACING for _, stage in entries)
    modules = [f"{guess.path}.{name}" if name else guess.path for name, _ in entries]
    return structs.replace(
        guess,
        vulkan=max(STAGES[stage].vulkan if stage else 0 for _, stage in entries),
        has_ray_stages=has_ray_stages,
        modules=(*modules, *([guess.path] if has_ray_stages else [])),  # They may become one library.
    )
