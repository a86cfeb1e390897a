"""A seeded vertex and fragment shader that add up members of blocks, and edits to them."""

import zlib
from dataclasses import dataclass, field

STAGES = ("vert", "frag")
# The GLSL type, the type in HLSL and Slang, and the way to its last scalar.
TYPES = [
    ("float", "float", ""),
    ("int", "int", ""),
    ("uint", "uint", ""),
    ("vec2", "float2", ".y"),
    ("vec3", "float3", ".z"),
    ("ivec4", "int4", ".w"),
    ("mat2", "float2x2", "[1][1]"),
]
GLSL_HEAD = """#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
"""


@dataclass
class Member:
    name: str
    type: tuple
    length: int

    @property
    def value(self):
        """What the host writes."""
        return 1 + zlib.crc32(self.name.encode()) % 50_000

    def declared(self, is_glsl):
        return f"{self.type[not is_glsl]} {self.name}{f'[{self.length}]' if self.length else ''};"

    def last_scalar(self):
        return f"{self.name}{f'[{self.length - 1}]' if self.length else ''}{self.type[2]}"


@dataclass
class Block:
    name: str
    kind: str
    """`uniform`, `buffer`, `push` or `pointer`. The address of the last is in the block `where`."""
    binding: int
    members: list
    stages: set
    alignment: int = 16

    @property
    def type_name(self):
        return self.name.title()

    def declared(self, language):
        body = " ".join(member.declared(language == "glsl") for member in self.members)
        name, type_name, binding = self.name, self.type_name, self.binding
        if language == "glsl":
            return {
                "uniform": f"layout(binding = {binding}) uniform {type_name} {{ {body} }} {name};",
                "buffer": f"layout(binding = {binding}) readonly buffer {type_name} {{ {body} }} {name};",
                "push": f"layout(push_constant) uniform {type_name} {{ {body} }} {name};",
                "pointer": f"layout(buffer_reference, buffer_reference_align = {self.alignment}) "
                f"readonly buffer {type_name} {{ {body} }};",
            }[self.kind]
        return (
            f"struct {type_name} {{ {body} }};"
            + {
                "uniform": f"[[vk::binding({binding})]] ConstantBuffer<{type_name}> {name};",
                "buffer": f"[[vk::binding({binding})]] StructuredBuffer<{type_name}> {name};",
                "push": f"[[vk::push_constant]] ConstantBuffer<{type_name}> {name};",
                "pointer": "",
            }[self.kind]
        )

    def expression(self, language):
        """Of arrays, the host fills the second element, so that their strides count."""
        if self.kind == "pointer":
            cast = (
                f"{self.type_name}(place.address)"
                if language == "glsl"
                else f"(({self.type_name}*)place.address)"
            )
            return f"{cast}[1]"
        return f"{self.name}[1]" if self.kind == "buffer" and language != "glsl" else self.name


@dataclass
class Shaders:
    language: str
    blocks: list = field(default_factory=list)
    reads: dict = field(default_factory=lambda: {stage: [] for stage in STAGES})
    """For each stage, pairs of a block and a member."""
    bias: int = 0
    sum_type: str = "float"
    names: int = 0

    @classmethod
    def random(cls, rng, language):
        made = cls(language)
        for kind in ("uniform", "uniform", "buffer", "push", *(() if language == "hlsl" else ("pointer",))):
            made.add_block(rng, kind)
        for block in made.blocks[1:]:
            made.reads[rng.choice(sorted(block.stages))].append((block, rng.choice(block.members)))
        return made

    def new_name(self, start):
        self.names += 1
        return f"{start}{self.names}"

    def new_member(self, rng, kind):
        return Member(self.new_name("m"), rng.choice(TYPES), 0 if kind == "push" else rng.choice([0, 0, 2]))

    def add_block(self, rng, kind):
        members = [self.new_member(rng, kind) for _ in range(3)]
        stages = set(rng.choice([STAGES, STAGES, STAGES, STAGES[:1], STAGES[1:]]))
        self.blocks.append(Block(self.new_name("b"), kind, self.names, members, stages))

    def path(self, stage):
        return f"a.{stage}" if self.language == "glsl" else f"a.{stage}.{self.language}"

    def module(self, stage):
        return self.path(stage) + ("" if self.language == "glsl" else ".main")

    def expected(self):
        return [self.bias + sum(member.value for _, member in self.reads[stage]) for stage in STAGES]

    def files(self):
        return {self.path(stage): self._source(stage) for stage in STAGES}

    def _source(self, stage):
        language = self.language
        declared = "\n".join(block.declared(language) for block in self.blocks if stage in block.stages)
        terms = [
            f"{block.expression(language)}.{member.last_scalar()}" for block, member in self.reads[stage]
        ]
        total = " + ".join(f"{self.sum_type}({term})" for term in [self.bias, *terms])
        if language == "glsl":
            ends = {
                "vert": "layout(location = 0) flat out float total;\nvoid main() {"
                f" total = float({total}); gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }}",
                "frag": "layout(location = 0) flat in float total;\n"
                "layout(location = 0) out vec4 colour;\n"
                f"void main() {{ colour = vec4(total, float({total}), 0, 0); }}",
            }
            place = "layout(binding = 0) uniform Place { uint64_t address; } place;"
            return f"{GLSL_HEAD}{place}\n{declared}\n{ends[stage]}\n"
        size = (
            "float size : SV_PointSize"
            if language == "slang"
            else '[[vk::builtin("PointSize")]] float size : PSIZE'
        )
        ends = {
            "vert": "struct Out { nointerpolation float total : TOTAL; float4 at : SV_Position; "
            f"{size}; }};\n"
            f'[shader("vertex")] Out main() {{ Out o; o.total = float({total});'
            " o.at = float4(0, 0, 0, 1); o.size = 1; return o; }",
            "frag": '[shader("pixel")] float4 main(nointerpolation float total : TOTAL) : SV_Target {'
            f" return float4(total, float({total}), 0, 0); }}",
        }
        address = "uint64_t" if language == "slang" else "uint"
        place = f"struct Place {{ {address} address; }};\n[[vk::binding(0)]] ConstantBuffer<Place> place;"
        return f"{place}\n{declared}\n{ends[stage]}\n"

    def forget_lost_reads(self):
        for stage, reads in self.reads.items():
            reads[:] = [(b, m) for b, m in reads if b in self.blocks and stage in b.stages and m in b.members]


def change_a_constant(shaders, rng):
    shaders.bias += rng.randrange(1, 100)


def read_a_block(shaders, rng, kinds=("uniform", "buffer")):
    if block := rng.choice([b for b in shaders.blocks if b.kind in kinds] or [None]):
        shaders.reads[rng.choice(sorted(block.stages))].append((block, rng.choice(block.members)))


def stop_reading_a_block(shaders, rng):
    reads = shaders.reads[rng.choice(STAGES)]
    if found := [read for read in reads if read[0].kind != "pointer"]:
        reads.remove(rng.choice(found))


def read_push_constants_or_a_pointer(shaders, rng):
    read_a_block(shaders, rng, ("push", "pointer"))


def stop_reading_anything(shaders, rng):
    shaders.reads[rng.choice(STAGES)].clear()


def add_up_doubles(shaders, rng):
    shaders.sum_type = "double"


def append_a_member(shaders, rng):
    block = rng.choice(shaders.blocks)
    block.members.append(shaders.new_member(rng, block.kind))


def insert_a_member(shaders, rng):
    block = rng.choice(shaders.blocks)
    block.members.insert(rng.randrange(len(block.members)), Member(shaders.new_name("m"), TYPES[0], 0))


def remove_a_member(shaders, rng):
    if len(members := rng.choice(shaders.blocks).members) > 1:
        members.remove(rng.choice(members))


def shuffle_members(shaders, rng):
    rng.shuffle(rng.choice(shaders.blocks).members)


def retype_a_member(shaders, rng):
    rng.choice(rng.choice(shaders.blocks).members).type = rng.choice(TYPES)


def add_a_block(shaders, rng):
    shaders.add_block(rng, rng.choice(["uniform", "buffer"]))


def declare_in_both_stages(shaders, rng):
    for block in shaders.blocks:
        block.stages = set(STAGES)


def rebind_a_block(shaders, rng):
    block = rng.choice(shaders.blocks)
    block.binding, block.alignment = block.binding + 100, 128


def change_a_blocks_kind(shaders, rng):
    block = rng.choice([b for b in shaders.blocks if b.kind in ("uniform", "buffer")])
    block.kind = "buffer" if block.kind == "uniform" else "uniform"


BODY_EDITS = [change_a_constant, read_a_block, stop_reading_a_block]
"""These ask nothing new of the host."""
OTHER_EDITS = [
    *(read_push_constants_or_a_pointer, stop_reading_anything, add_up_doubles, append_a_member),
    *(insert_a_member, remove_a_member, shuffle_members, retype_a_member, add_a_block),
    *(declare_in_both_stages, rebind_a_block, change_a_blocks_kind),
]
