"""Applies edits with the real tools, and calls a library's functions on lavapipe."""

import random
import struct

import pytest

from shader_assets.edits import manager, spec
from shader_assets.edits.context import Tools
from shader_assets.edits.index import Index
from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass
from shader_assets.spirv.module import Function, Instruction, Module, encode_string
from shader_assets.toolchain import spirv_tools
from tests.support.tools import CONTRACTS, assemble, compile_glsl

SAMPLE = (CONTRACTS / "spvedit" / "library.spvasm").read_text()
UNWRAP = "unwrap-exports:wrappers.w000_ramp=ramp:wrappers.w001_ramp=ramp:wrappers.w002_weight=weight"


def tools(env="spv1.6", files=None, validate=True):
    return Tools(
        lambda spirv: spirv_tools.validate(spirv, env) if validate else None,
        lambda spirv, flags: spirv_tools.optimize(spirv, flags, env),
        (files or {}).get,
    )


def apply(spirv, *items, absent_ok=False, **settings):
    """Each item is a `--pass` argument or a table."""
    edits = [spec.parse_argument(item) if isinstance(item, str) else spec.parse(item) for item in items]
    edited, messages = manager.apply(spirv, edits, tools(**settings), absent_ok=absent_ok)
    return edited, [f"{message.level}: {message.text}" for message in messages]


def edit(spirv, *items, **settings):
    return apply(spirv, *items, **settings)[0]


def refusal(spirv, *items, **settings):
    with pytest.raises(ShaderError) as caught:
        apply(spirv, *items, **settings)
    return str(caught.value).removeprefix("shader-assets: error: ")


def changed(text, *pairs):
    """`text` with each old string replaced by the new one after it."""
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def sample(*pairs):
    return assemble(changed(SAMPLE, *pairs))


def library(text):
    return compile_glsl(f"#version 450\n{text}", target="vulkan1.2", library=True)


def shader(text, stage="comp", **settings):
    return compile_glsl(f"#version 450\n{text}", stage, **settings)


def signatures(spirv):
    """Each function as `name(a, *b)`, where a star marks a pointer."""
    index = Index(Module.parse(spirv))

    def parameter(value):
        return "*" * (index.type_of(value).op == Op.TypePointer) + index.label(value)

    return [
        f"{index.label(f.id)}({', '.join(parameter(p.words[1]) for p in f.parameters)})"
        for f in index.module.functions
    ]


def seeded(count, seed=1):
    """Small whole numbers as floats, so that sums and products are exact however a driver orders them."""
    generator = random.Random(seed)
    return [float(generator.randint(1, 7)) for _ in range(count)]


def pack(numbers):
    return struct.pack(f"<{len(numbers)}f", *numbers)


def unpack(data):
    return list(struct.unpack(f"<{len(data) // 4}f", data))


def run_compute(spirv, buffers, **options):
    """Runs a shader on lavapipe. The import needs Vulkan's loader, which the quick tests do without."""
    from tests.support import gpu

    return gpu.run_compute(spirv, buffers, **options)


def run(spirv, numbers=None, slot=(0, 0), **options):
    """Runs a shader over one buffer of floats."""
    return unpack(run_compute(spirv, {slot: pack(numbers or seeded(16))}, **options)[slot])


class _Driver:
    """Adds an entry point that calls one export with numbers from a buffer, whatever its signature."""

    def __init__(self, spirv, length):
        self.module = Module.parse(spirv)
        self.index, self.length = Index(Module.parse(spirv)), length
        self.variables, self.code, self.taken, self.given = [], [], 0, 0
        self.float, self.uint = self.type(Op.TypeFloat, 32), self.type(Op.TypeInt, 32, 0)
        array = self.type(Op.TypeRuntimeArray, self.float)
        block = self.type(Op.TypeStruct, array)
        pointer = self.type(Op.TypePointer, StorageClass.StorageBuffer, block)
        self.buffers = [
            self.add(self.module.globals, Op.Variable, pointer, StorageClass.StorageBuffer) for _ in "io"
        ]
        decorations = [[array, Decoration.ArrayStride, 4], [block, Decoration.Block]]
        for binding, buffer in enumerate(self.buffers):
            decorations += [[buffer, Decoration.DescriptorSet, 0], [buffer, Decoration.Binding, binding]]
        self.module.annotations += [Instruction(Op.Decorate, words) for words in decorations]
        self.module.annotations.append(Instruction(Op.MemberDecorate, [block, 0, Decoration.Offset, 0]))

    def type(self, op, *operands):
        for found in self.module.globals:
            if (found.op, found.words[1:]) == (op, list(operands)):
                return found.words[0]
        self.module.globals.append(Instruction(op, [self.module.new_id(), *operands]))
        return self.module.bound - 1

    def add(self, section, op, kind, *operands):
        section.append(Instruction(op, [kind, self.module.new_id(), *operands]))
        return self.module.bound - 1

    def chain(self, storage, kind, base, path):
        steps = [self.add(self.module.globals, Op.Constant, self.uint, step) for step in path]
        return self.add(self.code, Op.AccessChain, self.type(Op.TypePointer, storage, kind), base, *steps)

    def scalars(self, variable, kind, path=()):
        op, words = self.index.definitions[kind].op, self.index.definitions[kind].words
        if op in (Op.TypeFloat, Op.TypeInt):
            yield kind, self.chain(StorageClass.Function, kind, variable, path) if path else variable
            return
        count = words[2] if op == Op.TypeVector else self.length or self.index.definitions[words[2]].words[2]
        for step in range(count):
            yield from self.scalars(variable, words[1], (*path, step))

    def local(self, kind):
        pointer = self.type(Op.TypePointer, StorageClass.Function, kind)
        return self.add(self.variables, Op.Variable, pointer, StorageClass.Function)

    def take(self, kind):
        variable = self.local(kind)
        for scalar, pointer in self.scalars(variable, kind):
            source = self.chain(StorageClass.StorageBuffer, self.float, self.buffers[0], (0, self.taken))
            value = self.add(self.code, Op.Load, self.float, source)
            value = value if scalar == self.float else self.add(self.code, Op.ConvertFToS, scalar, value)
            self.code.append(Instruction(Op.Store, [pointer, value]))
            self.taken += 1
        return variable

    def give(self, variable, kind):
        for _, pointer in self.scalars(variable, kind):
            target = self.chain(StorageClass.StorageBuffer, self.float, self.buffers[1], (0, self.given))
            self.code.append(
                Instruction(Op.Store, [target, self.add(self.code, Op.Load, self.float, pointer)])
            )
            self.given += 1

    def call(self, export, read_back):
        function = self.index.functions[next(i for i, name in self.index.exports.items() if name == export)]
        kinds = [self.index.pointee(parameter.words[0]).words[0] for parameter in function.parameters]
        variables = [self.take(kind) for kind in kinds]
        arguments = [
            self.add(self.code, Op.Load, kind, variable) if parameter.words[0] == kind else variable
            for parameter, kind, variable in zip(function.parameters, kinds, variables, strict=True)
        ]
        kind = function.instructions[0].words[0]
        value = self.add(self.code, Op.FunctionCall, kind, function.id, *arguments)
        if self.index.definitions[kind].op != Op.TypeVoid:
            self.code.append(Instruction(Op.Store, [result := self.local(kind), value]))
            self.give(result, kind)
        for position in read_back:
            self.give(variables[position], kinds[position])

    def finish(self):
        module, void, body = self.module, self.type(Op.TypeVoid), []
        main = self.add(body, Op.Function, void, 0, self.type(Op.TypeFunction, void))
        body += [Instruction(Op.Label, [module.new_id()]), *self.variables, *self.code]
        module.functions.append(
            Function([*body, Instruction(Op.Return, []), Instruction(Op.FunctionEnd, [])])
        )
        entry = [ExecutionModel.GLCompute, main, *encode_string("main"), *self.buffers]
        module.entry_points.append(Instruction(Op.EntryPoint, entry))
        module.execution_modes.append(Instruction(Op.ExecutionMode, [main, ExecutionMode.LocalSize, 1, 1, 1]))
        module.capabilities[:] = [Instruction(Op.Capability, [Capability.Shader])]
        module.extensions.clear()
        module.annotations[:] = [
            i for i in module.annotations if (i.op, i.words[1]) != (Op.Decorate, Decoration.LinkageAttributes)
        ]
        spirv_tools.validate(module.to_bytes(), "vulkan1.3")
        return module.to_bytes()


def call(spirv, export, *, numbers=None, read_back=(), times=4, length=None, specialization=None):
    """Calls an export `times` times. Gives each result, and after it the parameters in `read_back`."""
    driver = _Driver(spirv, length)
    for _ in range(times):
        driver.call(export, read_back)
    buffers = {(0, 0): pack(numbers or seeded(driver.taken)), (0, 1): bytes(4 * driver.given)}
    return unpack(run_compute(driver.finish(), buffers, specialization=specialization)[0, 1])
