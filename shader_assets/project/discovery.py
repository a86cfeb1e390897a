"""Tells shaders from includes, and finds their stages and entry points."""

import re
from collections.abc import Iterator

from shader_assets import sources
from shader_assets.compilers import LANGUAGES
from shader_assets.errors import Diagnostic, ShaderError, printable
from shader_assets.project.model import Entries, Settings, Shader
from shader_assets.sources import Read
from shader_assets.spirv.target import STAGES, stage_named

_STAGE_EXTENSIONS = {stage.extension: stage.name for stage in STAGES.values()}
SOURCE_EXTENSIONS = frozenset([*_STAGE_EXTENSIONS, *LANGUAGES]) - {"spv"}
"""Files with any other extension are sources only where a glob names it."""

_PRAGMA = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+shader_stage[ \t]*\([ \t]*(\w*)", re.MULTILINE)
_ATTRIBUTE = re.compile(rb'[\[,]\s*shader\s*\(\s*"(\w*)"\s*\)', re.IGNORECASE)
_DEFINE = re.compile(rb"^[ \t]*#[ \t]*define(?:.*\\\n)*.*", re.MULTILINE)
_BRANCH = re.compile(rb"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
_SCOPE = re.compile(rb"(?:\bnamespace\s+([\w.:]+)\s*)?\{|\}")
_UP_TO_A_NAME = re.compile(rb"[\[\]]|(\w+)\s*(?:<[^()]*>\s*)?\(")


def extension(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[2].lower()


def language_by_name(path: str) -> str:
    """What a build assumes without a setting."""
    _, dot, last = path.lower().rpartition(".")
    return last if dot and last in LANGUAGES else "glsl"


def classify(path: str, settings: Settings, read: Read, *, singled_out: bool = False) -> Shader | None:
    """None if the file has no stage and no entry point. `singled_out`: `entries` is set for it alone."""
    *_, inner, last = ["", "", *path.rpartition("/")[2].lower().split(".")[1:]]
    named_stage = _STAGE_EXTENSIONS.get(inner if last in LANGUAGES else last)
    language = language_by_name(path)
    if not LANGUAGES[language].prebuilt:
        language = settings.language or language
    if (shown := printable(path)) != path:
        # It only ever fails, so it can go by a name that JSON, a page and Dagster's storage can hold.
        problem = Diagnostic("the file's name holds a control character or is not UTF-8; rename it", shown)
        return Shader(shown, language, ((None, named_stage),), settings, problem)
    try:
        if (data := read(path)) is None:
            return None
        if LANGUAGES[language].prebuilt:
            return Shader(path, language, ((None, None),), settings)
        text = sources.clean(data, path)
        stage = settings.stage or _pragma_stage(text, path) or named_stage
        if (library := settings.compile.library) or not LANGUAGES[language].names_entries:
            return Shader(path, language, ((None, stage),), settings) if stage or library else None
        entries, conditional = _entries(text, path, settings, stage, singled_out)
    except ShaderError as error:
        return Shader(path, language, ((None, named_stage),), settings, error.diagnostics[0])
    return Shader(path, language, entries, settings, conditional=conditional) if entries else None


def _stage_at(match: re.Match[bytes], path: str) -> str:
    if stage := stage_named(match[1].decode()):
        return stage
    line = match.string.count(b"\n", 0, match.start(1)) + 1
    raise ShaderError(f"'{match[1].decode()}' is not a stage; the stages are {', '.join(STAGES)}", path, line)


def _pragma_stage(text: bytes, path: str) -> str | None:
    matches = _PRAGMA.finditer(sources.live_code(text)) if b"shader_stage" in text else ()
    stage = None
    for match in matches:
        earlier, stage = stage, _stage_at(match, path)
        if earlier not in (None, stage):
            problem = f"pragmas name both {earlier} and {stage}; choose with the `stage` setting"
            raise ShaderError(problem, path, match.string.count(b"\n", 0, match.start(1)) + 1)
    return stage


def _namespaces(code: bytes) -> list[bytes]:
    """Those that are open at the end of `code`."""
    scopes: list[bytes | None] = []
    for token in _SCOPE.finditer(code) if b"namespace" in code else ():
        scopes = scopes[:-1] if token[0] == b"}" else [*scopes, token[1]]
    return [name.replace(b"::", b".") for name in scopes if name]


def _marked(code: bytes, path: str) -> Iterator[tuple[str, str, bool]]:
    """Each function with `[shader]`: its name, its stage, and whether it stands inside `#if`."""
    if b"define" in code:  # A macro's attribute does not belong to the next function.
        code = _DEFINE.sub(lambda define: b"\n" * define[0].count(b"\n"), code)
    branches = (
        [(m.start(), 1 if m[1] == b"if" else -1) for m in _BRANCH.finditer(code)] if b"endif" in code else []
    )
    for attribute in _ATTRIBUTE.finditer(code):
        depth = 1
        for token in _UP_TO_A_NAME.finditer(code, attribute.end()):
            depth += (token[0] == b"[") - (token[0] == b"]")
            if token[1] and depth <= 0:
                name = b".".join([*_namespaces(code[: token.start()]), token[1]]).decode()
                yield name, _stage_at(attribute, path), sum(n for at, n in branches if at < token.start()) > 0
                break


def _entries(
    text: bytes, path: str, settings: Settings, stage: str | None, singled_out: bool
) -> tuple[Entries, tuple[str, ...]]:
    """The entry points, and the names of those that only some defines may have."""
    found = list(_marked(code := sources.live_code(text), path))
    marked: dict[str, str | None] = {}
    for name, own, _ in found:
        # Where branches of `#if` disagree, the compiler reads the stage from the one that is taken.
        marked[name] = own if marked.get(name, own) == own else None
    if settings.entries:
        # The setting may stand over a whole set, whose includes have none of these functions.
        wanted = [(name, own or marked.get(name) or stage) for name, own in settings.entries]
        present = [entry for entry in wanted if re.search(rf"\b{entry[0]}\s*\(".encode(), code)]
        return tuple(wanted if singled_out or (stage and not present) else present), ()
    conditional = tuple(name for name, _, inside in found if inside)
    return tuple(marked.items()) or ((("main", stage),) if stage else ()), conditional
