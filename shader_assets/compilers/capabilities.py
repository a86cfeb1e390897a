"""Removes from a module of HLSL the capabilities that nothing in it needs, and that a host must enable.

A compiler leaves those behind with unused declarations and dead code, and DXC adds RayQueryKHR to every
shader that traces rays. Without them, what a device must enable is the same whichever compiler is used.
"""

from collections.abc import Set

from msgspec import structs

from shader_assets.spirv import grammar
from shader_assets.spirv.enums import AddressingModel, Op
from shader_assets.spirv.module import Instruction, Module, capabilities_and_extensions
from shader_assets.spirv.requirements import requirements

_REMOVABLE = {"ClipDistance", "CullDistance", "DemoteToHelperInvocation", "DeviceGroup", "DrawParameters"}
_REMOVABLE |= {"FragmentBarycentricKHR", "FragmentFullyCoveredEXT", "FragmentShadingRateKHR", "Geometry"}
_REMOVABLE |= {"ImageGatherExtended", "MultiView", "MultiViewport", "RayQueryKHR", "RuntimeDescriptorArray"}
_REMOVABLE |= {"SampleRateShading", "ShaderNonUniform", "SparseResidency", "StencilExportEXT"}
_REMOVABLE |= {"GroupNonUniformBallot", "GroupNonUniformQuad", "GroupNonUniformShuffle"}
_REMOVABLE |= {"PhysicalStorageBufferAddresses"}
"""Capabilities for which SPIR-V's grammar lists every use, but for that of RuntimeDescriptorArray."""


def without_surplus(spirv: bytes, removable: Set[str] = _REMOVABLE) -> bytes:
    """Returns a module without such capabilities and their extensions. With none, its bytes are unchanged.

    Only those that `removable` names are looked at.
    """
    declared = set(capabilities_and_extensions(spirv)[0])
    if not (surplus := declared & removable):
        return spirv
    module = Module.parse(spirv)
    if any(instruction.op not in grammar.INSTRUCTIONS for instruction in module.instructions()):
        return spirv
    if _has_unbounded_array(module):
        surplus.discard("RuntimeDescriptorArray")
    needed_extensions = set[str]()
    logical = [Instruction(i.op, [AddressingModel.Logical, *i.words[1:]]) for i in module.memory_model[:1]]
    for requirement in requirements(structs.replace(module, capabilities=[], memory_model=logical)):
        if (declared - surplus).isdisjoint(requirement.capabilities):
            surplus.difference_update(requirement.capabilities)
        if not surplus:
            return spirv
        if not requirement.capabilities:
            needed_extensions.update(requirement.extensions)
    if "PhysicalStorageBufferAddresses" in surplus:
        module.memory_model[:1] = logical
    unneeded = _extensions(surplus) - _extensions(declared - surplus) - needed_extensions
    module.capabilities = [
        i for i in module.capabilities if grammar.name_of("Capability", i.words[0]) not in surplus
    ]
    module.extensions = [i for i in module.extensions if i.string(0) not in unneeded]
    return module.to_bytes()


def _has_unbounded_array(module: Module) -> bool:
    """Returns whether a global variable is an array without a length, as `Texture2D textures[]` is."""
    arrays = {i.words[0] for i in module.globals if i.op == Op.TypeRuntimeArray}
    pointers = {i.words[0] for i in module.globals if i.op == Op.TypePointer and i.words[2] in arrays}
    return any(i.op == Op.Variable and i.words[0] in pointers for i in module.globals)


def _extensions(capabilities: set[str]) -> set[str]:
    """Returns the SPIR-V extensions that bring any of these capabilities."""
    known = grammar.KINDS["Capability"].values()
    return {name for entry in known if entry.name in capabilities for name in entry.extensions}
