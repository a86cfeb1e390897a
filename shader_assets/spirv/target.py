"""The tables of target environments and of shader stages."""

from msgspec import Struct


class Target(Struct, frozen=True):
    """An environment that shaders are built for, such as `vulkan1.3`, `d3d12` or `webgpu`."""

    name: str
    vulkan: int
    """The minor version of Vulkan that sources are compiled for, before any translation."""
    spirv: int
    """The minor version of SPIR-V."""
    env: str
    """SPIRV-Tools' name for the rules that the edited module obeys."""
    language: str | None = None
    """The language that every shader is translated to for this target, whatever `emit` says."""
    planners: tuple[str, ...] = ("steps.compile", "steps.edit", "steps.manifest")
    """The Python modules whose `add_steps(plan)` add the steps from a source to its module and manifest."""
    last_planners: tuple[str, ...] = ()
    """Those that add the target's own files for a set, after the output formats."""
    bindings_by_type: bool = False
    """Whether each type of resource has its own binding numbers, so that equal numbers do not clash."""
    clamps_indices: bool = False
    """Whether every module gets the `robust-access` pass, which keeps each index within its array."""
    is_dxil: bool = False
    """Whether its modules are DXIL and not SPIR-V. `vulkan`, `spirv` and `env` then mean nothing."""

    @property
    def suffix(self) -> str:
        """The extension of its modules' files."""
        return ".dxil" if self.is_dxil else ".spv"

    @property
    def bytecode(self) -> str:
        """What its modules are, as messages and pages call it: `SPIR-V` or `DXIL`."""
        return "DXIL" if self.is_dxil else "SPIR-V"

    @property
    def obeys_vulkan(self) -> bool:
        """Whether its edited modules are valid for Vulkan, and so may serve another target too."""
        return self.env.startswith("vulkan")

    @property
    def source_env(self) -> str:
        """The target that its sources are compiled for. For SPIR-V that is always a version of Vulkan."""
        return self.name if self.is_dxil else f"vulkan1.{self.vulkan}"

    @property
    def library_env(self) -> str:
        """SPIRV-Tools' name for a library's rules: plain SPIR-V's, since Vulkan forbids Linkage."""
        return f"spv1.{self.spirv}"

    @property
    def how_to_leave_out(self) -> str:
        """The advice that ends an error about a shader which this target cannot have."""
        return f"to build {self.name} without this shader, add a rule for it whose `targets` omit {self.name}"


_THROUGH_GLSL = ("steps.compile", "outputs.cross.opengl.steps", "steps.manifest")
"""OpenGL's modules are compiled a second time, from their translation to GLSL."""
_TO_DXIL = ("steps.dxil", "steps.manifest")
_FOR_PAGES = ("outputs.cross.webgpu.steps",)

TARGETS = {
    target.name: target
    for target in (
        Target("vulkan1.0", 0, 0, "vulkan1.0"),
        Target("vulkan1.1", 1, 3, "vulkan1.1"),
        Target("vulkan1.2", 2, 5, "vulkan1.2"),
        Target("vulkan1.3", 3, 6, "vulkan1.3"),
        Target("vulkan1.4", 4, 6, "vulkan1.4"),
        Target("opengl4.5", 1, 0, "opengl4.5", "glsl", _THROUGH_GLSL, bindings_by_type=True),
        Target("webgpu", 1, 3, "vulkan1.1", "wgsl", last_planners=_FOR_PAGES, clamps_indices=True),
        Target("d3d12", 0, 0, "", planners=_TO_DXIL, is_dxil=True),
    )
}
SPIRV_TARGETS = {name: target for name, target in TARGETS.items() if not target.is_dxil}
"""The targets whose modules are SPIR-V."""


class Stage(Struct, frozen=True):
    """A shader stage, with its names in Vulkan, SPIR-V, GLSL, HLSL and Slang."""

    name: str
    """As manifests and settings spell it: Vulkan's name in lower case."""
    extension: str
    """The extension of a GLSL file, such as `frag`."""
    slang: str
    """As `[shader("...")]` spells it."""
    flag: int
    """Its VkShaderStageFlagBits."""
    model: str
    """Its execution model in SPIR-V."""
    profile: str | None = None
    """How its HLSL profile starts, as in `vs_6_6`. Ray tracing stages have none of their own."""
    vulkan: int = 0
    """The first minor version of Vulkan whose SPIR-V can hold it."""


# In the order of glslang's stage numbers.
STAGES = {
    stage.name: stage
    for stage in (
        Stage("vertex", "vert", "vertex", 0x1, model="Vertex", profile="vs"),
        Stage("tessellation_control", "tesc", "hull", 0x2, model="TessellationControl", profile="hs"),
        Stage("tessellation_evaluation", "tese", "domain", 0x4, model="TessellationEvaluation", profile="ds"),
        Stage("geometry", "geom", "geometry", 0x8, model="Geometry", profile="gs"),
        Stage("fragment", "frag", "fragment", 0x10, model="Fragment", profile="ps"),
        Stage("compute", "comp", "compute", 0x20, model="GLCompute", profile="cs"),
        Stage("raygen", "rgen", "raygeneration", 0x100, model="RayGenerationKHR", vulkan=2),
        Stage("intersection", "rint", "intersection", 0x1000, model="IntersectionKHR", vulkan=2),
        Stage("any_hit", "rahit", "anyhit", 0x200, model="AnyHitKHR", vulkan=2),
        Stage("closest_hit", "rchit", "closesthit", 0x400, model="ClosestHitKHR", vulkan=2),
        Stage("miss", "rmiss", "miss", 0x800, model="MissKHR", vulkan=2),
        Stage("callable", "rcall", "callable", 0x2000, model="CallableKHR", vulkan=2),
        Stage("task", "task", "amplification", 0x40, model="TaskEXT", profile="as", vulkan=2),
        Stage("mesh", "mesh", "mesh", 0x80, model="MeshEXT", profile="ms", vulkan=2),
    )
}
STAGE_OF_MODEL = {stage.model: stage.name for stage in STAGES.values()} | {"TaskNV": "task", "MeshNV": "mesh"}
"""The name of the stage for each of SPIR-V's execution models."""
VERTEX_PATH = ("vertex", "tessellation_control", "tessellation_evaluation", "geometry")
GRAPHICS = (*VERTEX_PATH, "task", "mesh", "fragment")
"""The stages that draw, in the order of a pipeline."""
RAY_TRACING = ("raygen", "miss", "closest_hit", "any_hit", "intersection", "callable")
"""The ray tracing stages, in the order in which a pipeline lists them."""

_SPELLINGS = {
    spelling.replace("_", ""): stage.name
    for stage in STAGES.values()
    for spelling in (stage.name, stage.extension, stage.slang)
} | {
    "tesscontrol": "tessellation_control",
    "tesseval": "tessellation_evaluation",
    "pixel": "fragment",
    "intersect": "intersection",
    "closest": "closest_hit",
}


def stage_named(spelling: str) -> str | None:
    """Returns our name for a stage as Vulkan, glslc's pragma, HLSL or a file extension spells it, or None.

    `pixel` and `frag` both give `fragment`. Letter case and underscores do not count.
    """
    return _SPELLINGS.get(spelling.lower().replace("_", ""))
