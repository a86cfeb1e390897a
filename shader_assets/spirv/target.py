"""Target environments and shader stages."""

from msgspec import Struct


class Target(Struct, frozen=True):
    name: str
    vulkan: int
    """The minor version of Vulkan that sources are compiled for, before any translation."""
    spirv: int
    """The minor version of SPIR-V."""
    env: str
    """SPIRV-Tools' name for the rules that the shipped module obeys."""

    @property
    def source_env(self) -> str:
        """The rules that the compiled module obeys."""
        return f"vulkan1.{self.vulkan}"

    @property
    def library_env(self) -> str:
        """The rules for a library, since Vulkan itself forbids Linkage."""
        return f"spv1.{self.spirv}"


TARGETS = {
    target.name: target
    for target in (
        Target("vulkan1.0", 0, 0, "vulkan1.0"),
        Target("vulkan1.1", 1, 3, "vulkan1.1"),
        Target("vulkan1.2", 2, 5, "vulkan1.2"),
        Target("vulkan1.3", 3, 6, "vulkan1.3"),
        Target("vulkan1.4", 4, 6, "vulkan1.4"),
        Target("opengl4.5", 1, 0, "opengl4.5"),
        Target("webgpu", 1, 3, "vulkan1.1"),
    )
}


class Stage(Struct, frozen=True):
    name: str
    """As manifests and settings spell it: Vulkan's name in lower case."""
    extension: str
    slang: str
    """As `[shader("...")]` spells it."""
    flag: int
    """Its VkShaderStageFlagBits."""
    vulkan: int = 0
    """The first minor version of Vulkan whose SPIR-V can hold it."""


# In the order of glslang's stage numbers.
STAGES = {
    stage.name: stage
    for stage in (
        Stage("vertex", "vert", "vertex", 0x1),
        Stage("tessellation_control", "tesc", "hull", 0x2),
        Stage("tessellation_evaluation", "tese", "domain", 0x4),
        Stage("geometry", "geom", "geometry", 0x8),
        Stage("fragment", "frag", "fragment", 0x10),
        Stage("compute", "comp", "compute", 0x20),
        Stage("raygen", "rgen", "raygeneration", 0x100, vulkan=2),
        Stage("intersection", "rint", "intersection", 0x1000, vulkan=2),
        Stage("any_hit", "rahit", "anyhit", 0x200, vulkan=2),
        Stage("closest_hit", "rchit", "closesthit", 0x400, vulkan=2),
        Stage("miss", "rmiss", "miss", 0x800, vulkan=2),
        Stage("callable", "rcall", "callable", 0x2000, vulkan=2),
        Stage("task", "task", "amplification", 0x40, vulkan=2),
        Stage("mesh", "mesh", "mesh", 0x80, vulkan=2),
    )
}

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
    """The stage that Vulkan, glslc's pragma, HLSL or a file extension calls `spelling`."""
    return _SPELLINGS.get(spelling.lower().replace("_", ""))
