"""Tells shaders from includes, and finds their stages and entry points."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import Diagnostic, ShaderError, printable
from shader_assets.project.entry_points import (
    Answer,
    EntryPoints,
    Finder,
    given_macros,
    include_search,
    stage_at,
)
from shader_assets.project.model import Settings, Shader
from shader_assets.source import lexer
from shader_assets.source.attributes import declares
from shader_assets.source.directives import Source, parse
from shader_assets.source.includes import Walker
from shader_assets.source.text import Read, clean
from shader_assets.spirv.target import STAGES

_STAGE_EXTENSIONS = {stage.extension: stage.name for stage in STAGES.values()}
SOURCE_EXTENSIONS = frozenset([*_STAGE_EXTENSIONS, *LANGUAGES]) - {"spv"}
"""Files with any other extension are sources only where a glob names it."""


class Findings(Struct, frozen=True):
    """What a file turned out to be: a shader, or None for an include or any other file."""

    shader: Shader | None
    entry_points: EntryPoints | None = None
    """The details of its entry points, for HLSL and Slang."""
    lacks_stage: bool = False
    """Whether it has a `main`, and is no shader only because nothing gives its stage."""


def extension(path: str) -> str:
    """Returns what follows the last dot of a file's name, in lower case.

    A name with no dot is returned whole.
    """
    return path.rpartition("/")[2].rpartition(".")[2].lower()


def language_by_name(path: str) -> str:
    """Returns the language that a build assumes for a file without a setting: its extension's, or GLSL."""
    _, dot, last = path.lower().rpartition(".")
    return last if dot and last in LANGUAGES else "glsl"


def classify(path: str, settings: Settings, read: Read) -> Shader | None:
    """Returns the shader that a file is under these settings, or None if it has no stage and no entry point.

    This goes by the settings, and by `[shader]` in the file and what it takes in with `__include`. A build
    may find more entry points.
    """
    return examine(path, settings, Walker(read), False, only_stated=True).shader


def examine(
    path: str,
    settings: Settings,
    walker: Walker,
    has_own_entries: bool,
    answers: Sequence[Answer] | None = None,
    *,
    only_stated: bool = False,
) -> Findings:
    """Returns whether a file is a shader, and its language, stage and entry points.

    An error becomes the shader's `problem`. `has_own_entries` says that `entries` is set by a rule for this
    very file. `answers` are the compiler's, if earlier findings had a question for it. With `only_stated`,
    only settings and `[shader]` make entry points.
    """
    *_, inner, last = ["", "", *path.rpartition("/")[2].lower().split(".")[1:]]
    named_stage = _STAGE_EXTENSIONS.get(inner if last in LANGUAGES else last)
    language = language_by_name(path)
    if not LANGUAGES[language].prebuilt:
        language = settings.language or language
    if (shown := printable(path)) != path:
        # It only ever fails, so it can go by a name that JSON, a page and Dagster's storage can hold.
        problem = Diagnostic("the file's name holds a control character or is not UTF-8; rename it", shown)
        return Findings(Shader(shown, language, ((None, named_stage),), settings, problem))
    try:
        if (data := walker.read(path)) is None:
            return Findings(None)
        if LANGUAGES[language].prebuilt:
            return Findings(Shader(path, language, ((None, None),), settings))
        has_pragma = lexer.mentions(text := clean(data, path), b"shader_stage")
        stage = settings.stage or _pragma_stage({path: parse(text)} if has_pragma else {}) or named_stage
        if not (stage or settings.compile.library or LANGUAGES[language].names_entries):
            stage = _included_stage(path, language, settings, walker)
        if (library := settings.compile.library) or not LANGUAGES[language].names_entries:
            if stage or library:
                return Findings(Shader(path, language, ((None, stage),), settings))
            return Findings(None, lacks_stage=_has_main(text))
        finder = Finder(path, language, stage, settings, walker, has_own_entries)
        found = finder.stated() if only_stated else finder.entry_points(answers)
    except ShaderError as error:
        return Findings(Shader(path, language, ((None, named_stage),), settings, error.diagnostics[0]))
    shader = Shader(
        path, language, found.entries, settings, conditional=found.conditional, inferred=found.inferred
    )
    if found.entries:
        return Findings(shader.as_one_module() if settings.one_module else shader, found)
    return Findings(None, found, not (stage or settings.entries or found.attributed) and _has_main(text))


def _has_main(text: bytes) -> bool:
    """Returns whether a file declares a function `main`. Most includes are passed over without lexing."""
    return bool(re.search(rb"main\s*\(", text)) and declares(parse(text).code, "main")


def _included_stage(path: str, language: str, settings: Settings, walker: Walker) -> str | None:
    """Returns the stage that a pragma in a file's includes names, if there is one and they have a `main`."""
    search = include_search(path, language, settings.compile.include)
    if not walker.may_mention(search, b"shader_stage"):
        return None
    sources = walker.may_include(search, ("include",), given_macros(settings), visits=1).sources
    named = {other: source for other, source in sources.items() if "shader_stage" in source.code}
    has_main = named and any(declares(source.code, "main") for source in sources.values())
    return _pragma_stage(named) if has_main else None


def _pragma_stage(sources: Mapping[str, Source]) -> str | None:
    """Returns the stage that `#pragma shader_stage` names in some files, given by path, if it names any.

    Raises ShaderError if two disagree.
    """
    stage = None
    for path, pragma in ((path, p) for path, source in sources.items() for p in source.having("pragma")):
        if not (match := re.match(r"shader_stage\s*\(\s*(\w*)", pragma.text)):
            continue
        earlier, stage = stage, stage_at(match[1], path, pragma.line)
        if earlier not in (None, stage):
            problem = f"pragmas name both {earlier} and {stage}; choose with the `stage` setting"
            raise ShaderError(problem, path, pragma.line)
    return stage
