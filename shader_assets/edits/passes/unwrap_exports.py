"""The pass `unwrap-exports`, which deletes exported wrappers, and exports the functions that they call."""

from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import UnwrapExports
from shader_assets.edits.wrappers import Wrapper, find_wrapper
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import forget
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import Index, drop_unused_function_types
from shader_assets.spirv.module import Instruction, Module, encode_string


def run(module: Module, parameters: UnwrapExports, context: PassContext) -> None:
    """Deletes each listed wrapper in place, and gives its callee the export, under the new name.

    Raises ShaderError if a wrapper does more than forward one call, calls an imported function, is used
    inside the module, or has the same callee as another.
    """
    index = Index(module)
    by_callee: dict[int, tuple[str, Wrapper]] = {}
    describing = {*module.names, *module.annotations}
    for name in parameters.wrappers:
        wrapper = find_wrapper(index, name)
        if wrapper is None:
            context.report_missing(f"the module has no wrapper {name}")
            continue
        callee = index.label(wrapper.callee)
        if wrapper.callee in by_callee:
            raise ShaderError(f"the wrappers {by_callee[wrapper.callee][0]} and {name} both call {callee}")
        if not any(i.op == Op.Label for i in index.functions[wrapper.callee].instructions):
            raise ShaderError(f"the wrapper {name} calls {callee}, which is imported")
        users = (i for i in index.users(wrapper.function.id) if not index.is_debug_info(i))
        if user := next((i for i in users if i not in describing), None):
            raise ShaderError(f"the wrapper {name} is used inside the module, by {grammar.op_name(user.op)}")
        by_callee[wrapper.callee] = name, wrapper

    # glslang exports every function of a library, and a function can have only one export.
    replaced = {index.decoration(target, Decoration.LinkageAttributes) for target in by_callee}
    module.annotations[:] = [i for i in module.annotations if i not in replaced]
    module.names[:] = [i for i in module.names if i.words[0] not in by_callee]
    for target, (name, wrapper) in by_callee.items():
        if export := index.decoration(wrapper.function.id, Decoration.LinkageAttributes):
            export.words[0] = target
        module.names.append(Instruction(Op.Name, [target, *encode_string(parameters.wrappers[name])]))
    gone = {wrapper.function for _, wrapper in by_callee.values()}
    module.functions[:] = [function for function in module.functions if function not in gone]
    forget(module, {i.result_id or 0 for function in gone for i in function.instructions})
    drop_unused_function_types(module, {function.instructions[0].words[3] for function in gone})
