"""Guesses a file's language, stage and entry points from its name and code, for `init`.

A trial build has the last word.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache

from shader_assets.source.directives import MODULE_STATEMENTS, Source
from shader_assets.spirv.target import STAGES, stage_named

Functions = tuple[tuple[str, str], ...]
"""The name and stage of each of some entry points."""

_SHORT_STAGES = {
    **dict.fromkeys(["vs", "vsh", "vp", "glslv"], "vertex"),
    **dict.fromkeys(["fs", "fsh", "fp", "ps", "psh", "glslf"], "fragment"),
    **dict.fromkeys(["cs", "csh"], "compute"),
    **dict.fromkeys(["gs", "gsh", "geo"], "geometry"),
    **dict.fromkeys(["hs", "tcs"], "tessellation_control"),
    **dict.fromkeys(["ds", "tes"], "tessellation_evaluation"),
}
PROFILES = {stage.profile.upper(): stage.name for stage in STAGES.values() if stage.profile}
"""The stage for each of the capitals by which HLSL files are usually named, such as `PS`."""
OTHER_EXTENSIONS = frozenset([*_SHORT_STAGES, "vertex", "fragment", "compute", "geometry", "fx", "usf"])
"""Shaders are often named so, but so are C#, F# and PostScript: only the text can tell."""

HEADER_EXTENSIONS = frozenset(["hlsli", "fxh", "ush", "glsli", "glslh", "inc", "shader", "cg"])
"""Shader code, which is built only where a list names it."""
FOREIGN_LANGUAGES = {"wgsl": "WGSL", "metal": "Metal"}

_HLSL = re.compile(
    r":\s*(?i:SV_\w+)|:\s*register\s*\(|\[\s*(?i:numthreads|shader)\s*\(|\[\[vk::|\bcbuffer\s+\w"
)
_MODULE = re.compile(r'^[ \t]*module[ \t]+[\w."/]+[ \t]*;', re.MULTILINE)
_THREAD_ID = re.compile(r"(?i):\s*SV_(?:DispatchThreadID|GroupThreadID|GroupID|GroupIndex)")
_MAIN = re.compile(r"\bmain\s*\(")

# The first that matches wins, so stages that write gl_Position come before the vertex stage.
_GLSL_STAGES = {
    "task": r"\bEmitMeshTasksEXT\b",
    "mesh": r"\bmax_primitives\b",
    "compute": r"\blocal_size_[xyz]|\bgl_(?:Global|Local)InvocationI",
    "geometry": r"\bEmit(?:Stream)?Vertex\b",
    "tessellation_control": r"\blayout\s*\(\s*vertices\b",
    "tessellation_evaluation": r"\bgl_TessCoord\b",
    "intersection": r"\breportIntersectionEXT\b",
    "any_hit": r"\b(?:ignoreIntersection|terminateRay)EXT\b",
    "closest_hit": r"\bhitAttributeEXT\b",
    "callable": r"\bcallableDataInEXT\b",
    "miss": r"\brayPayloadInEXT\b",
    "raygen": r"\bgl_LaunchIDEXT\b",
    "vertex": r"\bgl_(?:Position|VertexIndex)\b",
    "fragment": r"\bgl_Frag|\bdiscard\b",
}
_GLSL_OUTPUT = re.compile(r"\)\s*out\s")
_HLSL_ATTRIBUTES = {
    "outputcontrolpoints": "tessellation_control",
    "domain": "tessellation_evaluation",
    "outputtopology": "mesh",
    "maxvertexcount": "geometry",
    "numthreads": "compute",
}
_STRUCT = re.compile(r"\bstruct\s+(\w+)[^{;]{0,200}\{([^{}]*)")
_SIGNATURE = re.compile(r"\b(\w+)>?\s+(\w+)\s*\((.*)\)\s*(:\s*\w+)?\s*$", re.DOTALL)
_ATTRIBUTE = re.compile(r"\[+\s*([\w:]*)[^\[\]]*\]+")
_IN_TECHNIQUE = re.compile(r"\b[vpghdc]s_\d_\w+[\s,]+\w+\s*\(")
"""How an effect's pass names an entry point, as in `CompileShader(vs_5_0, VS())`. That is no call."""
_LONGEST_SIGNATURE = 4000


def language(sources: Collection[Source]) -> str | None:
    """Returns `glsl`, `slang` or `hlsl` if any of these files has that language's own syntax, or None."""
    if any(source.having("version") for source in sources):
        return "glsl"
    if any(source.having(*MODULE_STATEMENTS) or _MODULE.search(source.body) for source in sources):
        return "slang"
    return "hlsl" if any(_HLSL.search(source.code) for source in sources) else None


def has_main(code: str) -> bool:
    """Returns whether code without comments defines or calls a function `main`."""
    return bool(_MAIN.search(code))


def looks_like_shader(source: Source) -> bool:
    """Returns whether a file has something like a GLSL or HLSL entry point, and is not, say, C#."""
    has_glsl = source.having("version") or re.search(r"\bgl_[A-Z]|\b[iu]?vec[234]\b", source.code)
    return bool((has_glsl and has_main(source.code)) or hlsl_entries([source], source.code, None))


def starts_as_glsl(source: Source) -> bool:
    """Returns whether a file starts with `#version` and a number, apart from comments."""
    return any(first.word == "version" and first.text[:1].isdigit() for first in source.directives[:1])


def stage_in_name(name: str) -> str | None:
    """Returns the stage that a name like `blur.fs`, `blur_frag.glsl`, `BlurPS.hlsl` or `VSMain` suggests.

    The last such word counts. If there is none, capitals that end in one do, as in `BlendHDRPS.hlsl`.
    """
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)[::-1]
    for word in words:
        stage = _SHORT_STAGES.get(word.lower()) or stage_named(word)
        if stage and stage not in ("mesh", "task"):  # `mesh.glsl` far more often draws one.
            return stage
    # `AS` and `MS` count only by themselves, since too many abbreviations end so.
    ends = (word if word.endswith(("AS", "MS")) else word[-2:] for word in words)
    return next((PROFILES[end] for end in ends if end in PROFILES), None)


def glsl_stage(name: str, code: str) -> str | None:
    """Returns the likeliest stage of a GLSL file by its name and its built-ins, or None if nothing shows."""
    shown = [stage for stage, pattern in _GLSL_STAGES.items() if re.search(pattern, code)]
    named = None if (named := stage_in_name(name)) in ("mesh", "task") else named
    if shown and named not in shown:
        # A shared include may mention another stage's built-ins, and a name is no proof either.
        return named if named and {named, shown[0]} <= {"vertex", "fragment"} else shown[0]
    return named or ("fragment" if _GLSL_OUTPUT.search(code) else None)


def _heads(code: str) -> Iterator[str]:
    """Yields the text before each outermost `{`, such as a function's attributes and signature.

    The code is not preprocessed, so only braces are counted, and they need not balance.
    """
    depth = start = 0
    for sign in re.finditer(r"[{};]", code):
        if sign[0] == "{" and depth == 0:
            yield code[start : sign.start()][-_LONGEST_SIGNATURE:]
        depth = max(depth + (sign[0] == "{") - (sign[0] == "}"), 0)
        start = sign.end()


@lru_cache(maxsize=256)
def _functions(source: Source) -> list[tuple[set[str], tuple[str, ...]]]:
    """Returns each HLSL function's attributes, and its return type, name, parameters and semantic."""
    heads = ((head, _SIGNATURE.search(_ATTRIBUTE.sub(" ", head))) for head in _heads(source.body))
    return [
        ({word.lower() for word in _ATTRIBUTE.findall(head)}, signature.groups(""))
        for head, signature in heads
        if signature
    ]


def hlsl_entries(sources: Iterable[Source], whole: str, named: str | None) -> Functions:
    """Returns the name and stage of each function in some HLSL files that looks like an uncalled entry point.

    `whole` is the code of the files and of their includes, and `named` is the stage that the shader's name
    suggests. That decides where the code does not, or where one function's name has several stages.
    """
    functions = [(source, *function) for source in sources for function in _functions(source)]
    structs = dict(_STRUCT.findall(whole)) if functions else {}
    # A hull shader names a function in quotes.
    mentions = cache(lambda: Counter(re.findall(r'\b(\w+)\s*[("]', _IN_TECHNIQUE.sub("", whole))))
    found: dict[str, str] = {}
    for source, attributes, (returned, name, parameters, semantic) in functions:
        written = re.findall(r"\bout\s+(\w+)([^,]*)", parameters)
        outputs = " ".join(structs.get(kind, "") + rest for kind, rest in [(returned, semantic), *written])
        stage = next((stage for word, stage in _HLSL_ATTRIBUTES.items() if word in attributes), None)
        if stage == "compute" and "DispatchMesh" in source.code and "outputtopology" not in attributes:
            stage = "task"
        elif not stage and re.search(r"(?i):\s*SV_(?:Target|Depth)", outputs):
            stage = "fragment"
        elif not stage and re.search(r"(?i):\s*SV_Position", outputs):
            stage = "vertex"
        elif not stage and _THREAD_ID.search(parameters):  # A macro may hold its attributes.
            stage = "mesh" if re.search(r"\b(?:vertices|indices)\s+\w+\s+\w", parameters) else "compute"
        elif not stage and (":" in outputs or name.lower().endswith("main") or name.startswith("main")):
            stage = stage_in_name(name) or named
        elif not stage and returned == "void" and not re.search(r"\b(?:in)?out\b", parameters):
            # A pixel shader for a depth pass has inputs alone.
            inputs = " ".join(structs.get(word, "") for word in parameters.split()) + parameters
            stage = "fragment" if ":" in inputs and stage_in_name(name) == "fragment" else None
        if stage and (name == "main" or mentions()[name] < 2) and found.get(name, "") != named:
            found[name] = stage
    return tuple(found.items())


def missing_macros(line: str, sources: Collection[Source]) -> list[str]:
    """Returns the upper-case words in a line of code that may be macros which the build has to define.

    They are those that `sources` neither declare nor define outside an `#if`.
    """
    defines = (define for source in sources for define in source.having("define"))
    defined = {define.definition()[0] for define in defines if not define.conditional}
    code = "\n".join(source.code for source in sources)
    words = dict.fromkeys(re.findall(r"\b(?!GL_|SV_)[A-Z][A-Z0-9_]{2,}\b", re.sub(r":\s*\w+", "", line)))
    return [
        word
        for word in words
        if word not in defined and not re.search(rf"\w[ \t]+{word}[ \t]*[=;\[{{]", code)
    ]
