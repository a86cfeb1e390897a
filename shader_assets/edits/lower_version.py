"""Rewrites a prebuilt module for an older SPIR-V version. What has no older form stays, and fails
validation.
"""

from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import require_extension, trim_interfaces, type_id
from shader_assets.spirv.enums import BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction, Module
from shader_assets.spirv.requirements import requirements


def lower(module: Module, version: tuple[int, int]) -> None:
    """Changes a module in place to the older SPIR-V `version`, given as major and minor.

    It declares the extensions for what is not core in that version. Raises ShaderError for a stage that needs
    SPIR-V 1.4, such as ray tracing, if the module is lowered past that.
    """
    _literal_workgroup_sizes(module)
    if version < (1, 4) <= module.version:
        _list_only_inputs_and_outputs(module)
    for used in list(requirements(module)):
        if used.is_core(module.version) and not used.is_core(version):
            khronos_first = sorted(used.extensions, key=lambda name: "_KHR_" not in name)
            require_extension(module, khronos_first)
    module.version = version


def _list_only_inputs_and_outputs(module: Module) -> None:
    """Trims each entry point's interface to its inputs and outputs, as SPIR-V before 1.4 demands.

    Raises ShaderError for a ray tracing, task or mesh stage.
    """
    for entry in module.entry_points:
        # The validator lets ray tracing through, though its payloads must be listed.
        if entry.words[0] > ExecutionModel.GLCompute:
            model = grammar.name_of("ExecutionModel", entry.words[0])
            raise ShaderError(f"the {model} stage needs SPIR-V 1.4")
    storage = {i.words[1]: i.words[2] for i in module.globals if i.op == Op.Variable}
    trim_interfaces(module, lambda listed: storage.get(listed) in (StorageClass.Input, StorageClass.Output))


def _literal_workgroup_sizes(module: Module) -> None:
    """Replaces each `LocalSizeId` execution mode, which came with Vulkan 1.3, by a literal `LocalSize`.

    A specializable size stays so through the `WorkgroupSize` built-in constant. A mode that cannot be written
    that way is left as it is.
    """
    index = Index(module)
    built_in = [Decoration.BuiltIn, BuiltIn.WorkgroupSize]
    overridden = any(i.op == Op.Decorate and i.words[1:] == built_in for i in module.annotations)
    for mode in module.execution_modes:
        if mode.words[1] != ExecutionMode.LocalSizeId:
            continue
        sizes = [index.definitions.get(word) for word in mode.words[2:]]
        known = [size for size in sizes if size and size.op in (Op.Constant, Op.SpecConstant)]
        if len(known) < 3:
            continue
        if not overridden and any(size.op == Op.SpecConstant for size in known):
            # The constant would apply to every entry point, and its parts have one type.
            if len(module.entry_points) > 1 or len({size.words[0] for size in known}) > 1:
                continue
            vector, constant = type_id(module, Op.TypeVector, known[0].words[0], 3), module.new_id()
            module.globals.append(Instruction(Op.SpecConstantComposite, [vector, constant, *mode.words[2:]]))
            module.annotations.append(Instruction(Op.Decorate, [constant, *built_in]))
        mode.op = Op.ExecutionMode
        mode.words[1:] = [ExecutionMode.LocalSize, *(size.words[2] for size in known)]
