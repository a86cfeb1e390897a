"""Tells shaders from includes, and finds their stages and entry points."""

import re
from collections.abc import Sequence

from msgspec import Struct

from shader_assets.compilers.languages import LANGUAGES
from shader_assets.errors import Diagnostic, ShaderError, printable
from shader_assets.project.entry_points import EntryPoints, Search, Seen, stage_at
from shader_assets.project.model import Settings, Shader
from shader_assets.project.texts import Texts
from shader_assets.source import text as sources
from shader_assets.source.text import Read
from shader_assets.spirv.target import STAGES

_STAGE_EXTENSIONS = {stage.extension: stage.name for stage in STAGES.values()}
SOURCE_EXTENSIONS = frozenset([*_STAGE_EXTENSIONS, *LANGUAGES]) - {"spv"}
"""Files with any other extension are sources only where a glob names it."""

_PRAGMA = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+shader_stage[ \t]*\([ \t]*(\w*)", re.MULTILINE)


class Findings(Struct, frozen=True):
    shader: Shader | None
    entry_points: EntryPoints | None = None
    """For HLSL and Slang."""


def extension(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[2].lower()


def language_by_name(path: str) -> str:
    """What a build assumes without a setting."""
    _, dot, last = path.lower().rpartition(".")
    return last if dot and last in LANGUAGES else "glsl"


def classify(path: str, settings: Settings, read: Read, *, singled_out: bool = False) -> Shader | None:
    """None if the file has no stage and no entry point. `singled_out`: `entries` is set for it alone.

    This goes by settings and by `[shader]` in the file and its parts. A build may find more entry points.
    """
    return examine(path, settings, Texts(read), singled_out, only_stated=True).shader


def examine(
    path: str,
    settings: Settings,
    texts: Texts,
    singled_out: bool,
    seen: Sequence[Seen] | None = None,
    *,
    only_stated: bool = False,
) -> Findings:
    """`seen` is the compiler's answer, if earlier findings had a question for it."""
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
        if (data := texts.read(path)) is None:
            return Findings(None)
        if LANGUAGES[language].prebuilt:
            return Findings(Shader(path, language, ((None, None),), settings))
        text = sources.clean(data, path)
        stage = settings.stage or _pragma_stage(text, path) or named_stage
        if (library := settings.compile.library) or not LANGUAGES[language].names_entries:
            return Findings(Shader(path, language, ((None, stage),), settings) if stage or library else None)
        search = Search(path, language, stage, settings, texts, singled_out)
        found = search.stated() if only_stated else search.entry_points(seen)
    except ShaderError as error:
        return Findings(Shader(path, language, ((None, named_stage),), settings, error.diagnostics[0]))
    shader = Shader(
        path, language, found.entries, settings, conditional=found.conditional, inferred=found.inferred
    )
    return Findings(shader if found.entries else None, found)


def _pragma_stage(text: bytes, path: str) -> str | None:
    matches = _PRAGMA.finditer(sources.live_code(text)) if b"shader_stage" in text else ()
    stage = None
    for match in matches:
        line = match.string.count(b"\n", 0, match.start(1)) + 1
        earlier, stage = stage, stage_at(match[1].decode(), path, line)
        if earlier not in (None, stage):
            problem = f"pragmas name both {earlier} and {stage}; choose with the `stage` setting"
            raise ShaderError(problem, path, line)
    return stage
