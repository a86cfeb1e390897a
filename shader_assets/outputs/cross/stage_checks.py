"""Finds in a translation each execution mode and qualifier of its module, since compilers drop them unasked.

What would change a result is an error, and what only promises or asks for care is a warning.
"""

import re
from collections.abc import Iterator

from msgspec import Struct, structs

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.outputs.cross.linking import ORDER
from shader_assets.outputs.cross.shader import PreparedShader, Translation
from shader_assets.outputs.cross.stage_variables import INTERPOLATE_AT, StageVariables
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.enums import BuiltIn, Decoration, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS, Index
from shader_assets.spirv.module import Module

_NEVER = "(?!)"


class _Feature(Struct, frozen=True):
    """Patterns for how each language states it."""

    name: str
    gl: str = _NEVER
    hlsl: str = _NEVER
    msl: str = _NEVER
    wgsl: str = _NEVER
    is_hint: bool = False


def _interlock(name: str) -> _Feature:
    return _Feature(name, name, "RasterizerOrdered", "raster_order_group")


_EARLY_TESTS = _Feature(
    "early_fragment_tests", "early_fragment_tests", "earlydepthstencil", "early_fragment_tests"
)
_MODES = {
    "DepthGreater": _Feature(
        "depth_greater", "depth_greater", "SV_DepthGreater", r"depth\(greater", is_hint=True
    ),
    "DepthLess": _Feature("depth_less", "depth_less", "SV_DepthLess", r"depth\(less", is_hint=True),
    "DepthUnchanged": _Feature("depth_unchanged", "depth_unchanged", is_hint=True),
    "PostDepthCoverage": _Feature("post_depth_coverage", "post_depth_coverage", msl="post_depth_coverage"),
    "PixelCenterInteger": _Feature("pixel_center_integer", "pixel_center_integer"),
    "StencilRefReplacingEXT": _Feature(
        "gl_FragStencilRefARB", "gl_FragStencilRef", "SV_StencilRef", r"\[stencil\]"
    ),
    "Xfb": _Feature("transform feedback", "xfb_", is_hint=True),
    "PixelInterlockOrderedEXT": _interlock("pixel_interlock_ordered"),
    "PixelInterlockUnorderedEXT": _interlock("pixel_interlock_unordered"),
    "SampleInterlockOrderedEXT": _interlock("sample_interlock_ordered"),
    "SampleInterlockUnorderedEXT": _interlock("sample_interlock_unordered"),
    "RequireFullQuadsKHR": _Feature("full_quads", "full_quads", is_hint=True),
    "QuadDerivativesKHR": _Feature("quad_derivatives", "quad_derivatives", is_hint=True),
}
# Every language states these, or its host does.
_STRUCTURAL = re.compile(
    r"Origin.*|DepthReplacing|EarlyFragmentTests|LocalSize.*|Invocations|Spacing.*|VertexOrder.*|PointMode"
    r"|Input.*|Output.*|Triangles|Quads|Isolines"
)
# Metal states a pulled input's qualifiers where it is read.
_QUALIFIERS: dict[int, _Feature] = {
    Decoration.Flat: _Feature("flat", r"\bflat ", "nointerpolation ", r"\bflat\]", r"\(flat\)"),
    Decoration.NoPerspective: _Feature(
        "noperspective", "noperspective ", "noperspective ", "no_perspective", r"\(linear"
    ),
    Decoration.Centroid: _Feature(
        "centroid", "centroid ", "centroid ", "centroid_|_at_centroid", r", centroid\)"
    ),
    Decoration.Sample: _Feature(
        "sample", r"\bsample ", r"\bsample ", r"sample_(no_)?persp|_at_sample", r", sample\)"
    ),
    Decoration.PerVertexKHR: _Feature("pervertexEXT", "pervertex", "GetAttributeAtVertex"),
}
_PULLS = {
    name: _Feature(name, name, f"EvaluateAttribute{hlsl}", f"interpolate_at_{msl}")
    for name, hlsl, msl in (
        ("interpolateAtCentroid", "Centroid", "centroid"),
        ("interpolateAtSample", "AtSample", "sample"),
        ("interpolateAtOffset", "Snapped", "offset"),
    )
}
_INVARIANT_POSITION = _Feature(
    "invariant gl_Position",
    r"invariant (\w+ )*gl_Position",
    r"precise float4 gl_Position",
    "position, invariant",
    "@invariant",
    is_hint=True,
)
_INVARIANT = _Feature("invariant varyings", r"invariant (?!gl_)", r"precise (?!float4 gl_)", is_hint=True)
_ENTRIES = {
    "msl": r"^(?:\[\[.*\]\] )?(?:vertex|fragment|kernel) \w+ (\w+)\(",
    "wgsl": r"^@(?:vertex|fragment|compute)\s[^{]*?^fn (\w+)\(",
}
_READS = (Op.Load, *ACCESS_CHAINS)
_EFFECTS = (Op.Kill, Op.TerminateInvocation, Op.DemoteToHelperInvocation, Op.ImageWrite)


def _sees_early_tests(module: Module) -> bool:
    """Whether anything but speed depends on when the depth test is made."""
    index = Index(module)
    for builtin in find_decorations(module, Decoration.BuiltIn):
        is_output = index.definitions[builtin.words[0]].words[2] == StorageClass.Output
        if is_output and builtin.words[-1] in (BuiltIn.FragDepth, BuiltIn.SampleMask):
            return True
    for i in module.instructions():
        if i.op in _EFFECTS or grammar.op_name(i.op).startswith("OpAtomic"):
            return True
        if i.op in (Op.Store, Op.CopyMemory):
            own = (StorageClass.Function, StorageClass.Private, StorageClass.Output)
            if index.type_of(i.words[0]).words[1] not in own:
                return True
    return False


def _features(shader: PreparedShader) -> Iterator[_Feature]:
    for mode in shader.entry.modes if shader.entry else ():
        if mode.name == "EarlyFragmentTests":
            yield structs.replace(_EARLY_TESTS, is_hint=not _sees_early_tests(Module.parse(shader.spirv)))
        elif mode.name == "PostDepthCoverage" and not shader.uses_builtin(BuiltIn.SampleMask):
            continue
        elif not _STRUCTURAL.fullmatch(mode.name):
            yield _MODES.get(mode.name) or _Feature(f"the execution mode {mode.name}", is_hint=True)
    if shader.entry is None or shader.stage not in ORDER:
        return
    variables = StageVariables(shader)
    for call in variables.interpolations():
        yield _PULLS[INTERPOLATE_AT[call.words[3]]]
    if variables.is_position_invariant():
        yield _INVARIANT_POSITION
    if shader.stage != "fragment":
        if any(leaf.varying.invariant for each in variables.declared("output") for leaf in each.leaves):
            yield _INVARIANT
        return
    read = {i.words[2] for i in variables.body() if i.op in _READS}
    for variable in (each for each in variables.declared("input") if each.id in read):
        for varying in (leaf.varying for leaf in variable.leaves):
            marks = set(varying.interpolation)
            if varying.scalar[0] != Op.TypeFloat:  # In Metal that goes without saying.
                marks.discard(Decoration.Flat)
            if Decoration.Sample in marks:
                marks.discard(Decoration.Centroid)
            yield from (_QUALIFIERS[mark] for mark in sorted(marks))


def _notes(result: Translation, shader: PreparedShader) -> Iterator[str]:
    language = result.slots.language
    for feature in dict.fromkeys(_features(shader)):
        if re.search(getattr(feature, "gl" if language in ("glsl", "essl") else language), result.text):
            continue
        if not feature.is_hint:
            raise ShaderError(f"it uses {feature.name}, which the translation would lose")
        yield f"the {language.upper()} does without {feature.name}"
    if language == "wgsl" and shader.link.outputs:
        for location in shader.link.outputs.disputed:
            yield f"WebGPU may not link it: its readers interpolate location {location} differently"
    entry = re.search(_ENTRIES.get(language, _NEVER), result.text, re.M)
    if entry and shader.name not in ("main", entry[1]):
        yield f"in {language.upper()} the entry point {shader.name} is named {entry[1]}"


def checked(result: Translation, shader: PreparedShader) -> Translation:
    notes = (Diagnostic(note, level="warning") for note in _notes(result, shader))
    return structs.replace(result, warnings=(*result.warnings, *notes))
