"""The `keep-capabilities` pass, which drops every capability and extension that is not listed."""

from collections.abc import Iterable

from shader_assets.base.graphs import reachable
from shader_assets.edits.context import PassContext
from shader_assets.edits.operands import enumerant
from shader_assets.edits.parameters import KeepCapabilities
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, Module
from shader_assets.spirv.requirements import requirements


def run(module: Module, parameters: KeepCapabilities, _context: PassContext) -> None:
    """Removes the module's capabilities and extensions that `parameters` does not list, in place.

    Raises ShaderError if the SPIR-V grammar says that something in the module still needs one, and names
    both.
    """
    listed = {enumerant("Capability", name) for name in parameters.capabilities}
    had = _with_implied(i.words[0] for i in module.capabilities)
    module.capabilities[:] = [i for i in module.capabilities if i.words[0] in listed]
    # A listed capability may have been there only as part of one that is now dropped.
    for capability in sorted(listed & had):
        if capability not in _with_implied(i.words[0] for i in module.capabilities):
            module.capabilities.append(Instruction(Op.Capability, [capability]))
    kept = _with_implied(i.words[0] for i in module.capabilities)
    had_extensions = {i.string(0) for i in module.extensions}
    kept_extensions = had_extensions & set(parameters.extensions)
    sets = [i.string(1) for i in module.imports if i.string(1).startswith("NonSemantic.")]
    if sets and all("DebugInfo" in name for name in sets):  # One list must serve with `debug` and without.
        kept_extensions.add("SPV_KHR_non_semantic_info")
    module.extensions[:] = [i for i in module.extensions if i.string(0) in kept_extensions]

    needed: dict[str, str] = {}
    for used in requirements(module):
        enabling = {grammar.values_of("Capability").get(name) for name in used.capabilities}
        if not enabling & kept:
            for capability in sorted(had & enabling):
                needed.setdefault(f"capability {grammar.name_of('Capability', capability)}", used.name)
        if not used.is_core(module.version) and kept_extensions.isdisjoint(used.extensions):
            for extension in sorted(had_extensions.intersection(used.extensions)):
                needed.setdefault(f"extension {extension}", used.name)
    if needed:
        raise ShaderError(
            "the module still needs " + ", ".join(f"the {what} (for {user})" for what, user in needed.items())
        )


def _with_implied(capabilities: Iterable[int]) -> set[int]:
    """Returns these SPIR-V capabilities and all that they declare implicitly, as Geometry does Shader."""
    numbers = grammar.values_of("Capability")

    def implied(capability: int) -> list[int]:
        """Returns the capabilities that one declares directly."""
        entries = grammar.enumerants("Capability", capability)
        return [numbers[name] for entry in entries for name in entry.capabilities]

    return reachable(capabilities, implied)
