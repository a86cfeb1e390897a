"""A seeded vertex and fragment shader that add up members of blocks and texels, and edits to them."""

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
# The declaration and the read of a texel, in GLSL and then in HLSL and Slang.
IMAGES = {
    "texture": (
        "uniform sampler2D",
        "texelFetch({}, ivec2(0), 0).x",
        "Texture2D<float>",
        "{}.Load(int3(0, 0, 0))",
    ),
    "integers": (
        "uniform isampler2D",
        "texelFetch({}, ivec2(0), 0).x",
        "Texture2D<int>",
        "{}.Load(int3(0, 0, 0))",
    ),
    "layers": (
        *("uniform sampler2DArray", "texelFetch({}, ivec3(0), 0).x"),
        *("Texture2DArray<float>", "{}.Load(int4(0, 0, 0, 0))"),
    ),
    "storage": (
        *("layout(r32f) readonly uniform image2D", "imageLoad({}, ivec2(0)).x"),
        *('[[vk::image_format("r32f")]] RWTexture2D<float>', "{}[uint2(0, 0)]"),
    ),
}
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
    """One of `IMAGES`, `uniform`, `buffer`, `push` or `pointer`. The last one's address is in `place`."""
    binding: int | None
    """None leaves it to `auto_bind`."""
    members: list
    stages: set
    alignment: int = 16
    variants: tuple = (0, 1)
    """The values of the fragment shader's axis `V` under which it is declared there."""

    @property
    def type_name(self):
        return self.name.title()

    def declared(self, language):
        body = " ".join(member.declared(language == "glsl") for member in self.members)
        name, type_name, binding = self.name, self.type_name, self.binding
        bound = "" if binding is None else f"layout(binding = {binding})"
        if image := IMAGES.get(self.kind):
            return (
                f"{bound} {image[0]} {name};"
                if language == "glsl"
                else f"[[vk::binding({binding})]] {image[2]} {name};"
            )
        if language == "glsl":
            return {
                "uniform": f"{bound} uniform {type_name} {{ {body} }} {name};",
                "buffer": f"{bound} readonly buffer {type_name} {{ {body} }} {name};",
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

    def read(self, member, language):
        if image := IMAGES.get(self.kind):
            return image[1 if language == "glsl" else 3].format(self.name)
        return f"{self.expression(language)}.{member.last_scalar()}"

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
    auto_bind: bool
    variant: int
    """The value of `V` in the fragment shader that the host uses."""
    blocks: list = field(default_factory=list)
    reads: dict = field(default_factory=lambda: {stage: [] for stage in STAGES})
    """For each stage, a block, a member and the values of `V` under which it is read."""
    bias: int = 0
    sum_type: str = "float"
    names: int = 0

    @classmethod
    def random(cls, rng, language, auto_bind):
        made = cls(language, auto_bind, rng.randrange(2))
        kinds = ("uniform", "uniform", "buffer", "push", "texture", rng.choice(["texture", "storage"]))
        for kind in (*kinds, *(() if language == "hlsl" else ("pointer",))):
            made.add_block(rng, kind)
        for block in made.blocks[1:-2] + made.blocks[-1:]:
            if block.binding is not None or "frag" in block.stages:  # Both stages would count from 0.
                made.add_read(rng, block)
        return made

    @property
    def structs(self):
        return [block for block in self.blocks if block.kind not in IMAGES]

    def add_read(self, rng, block):
        stage = rng.choice(sorted(block.stages))
        variants = (
            (0, 1) if stage == "vert" else rng.choice([block.variants, block.variants[:1], block.variants])
        )
        self.reads[stage].append((block, rng.choice(block.members), variants))

    def new_name(self, start):
        self.names += 1
        return f"{start}{self.names}"

    def new_member(self, rng, kind):
        return Member(self.new_name("m"), rng.choice(TYPES), 0 if kind == "push" else rng.choice([0, 0, 2]))

    def add_block(self, rng, kind):
        members = [self.new_member(rng, kind) for _ in range(1 if kind in IMAGES else 3)]
        stages = set(rng.choice([STAGES, STAGES, STAGES, STAGES[:1], STAGES[1:]]))
        block = Block(self.new_name("b"), kind, self.names, members, stages)
        block.variants = rng.choice([(0, 1), (0, 1), (0, 1), (1,)])
        if self.auto_bind and kind not in ("push", "pointer") and rng.random() < 0.8:
            block.binding, block.stages = None, {rng.choice(["vert", "frag", "frag", "frag"])}
        self.blocks.append(block)

    def path(self, stage):
        return f"a.{stage}" if self.language == "glsl" else f"a.{stage}.{self.language}"

    def module(self, stage):
        entry = "" if self.language == "glsl" else ".main"
        return self.path(stage) + entry + (f".V-{self.variant}" if stage == "frag" else "")

    def expected(self):
        values = (
            [m.value for _, m, variants in self.reads[stage] if self.variant in variants] for stage in STAGES
        )
        return [self.bias + sum(of_stage) for of_stage in values]

    def files(self):
        return {self.path(stage): self._source(stage) for stage in STAGES}

    def _source(self, stage):
        def under(variants, text):
            return (
                f"\n#if V == {variants[0]}\n{text}\n#endif\n"
                if stage == "frag" and len(variants) == 1
                else text
            )

        language = self.language
        blocks = [block for block in self.blocks if stage in block.stages]
        declared = "\n".join(under(block.variants, block.declared(language)) for block in blocks)
        total = f"{self.sum_type}({self.bias})" + "".join(
            under(variants, f" + {self.sum_type}({block.read(member, language)})")
            for block, member, variants in self.reads[stage]
        )
        if language == "glsl":
            ends = {
                "vert": "layout(location = 0) flat out float total;\nvoid main() {"
                f" total = float({total}); gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1; }}",
                "frag": "layout(location = 0) flat in float total;\n"
                "layout(location = 0) out vec4 colour;\n"
                f"void main() {{ colour = vec4(total, float({total}), 0, 0); }}",
            }
            place = "layout(binding = 99) uniform Place { uint64_t address; } place;"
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
            reads[:] = [(b, m, v) for b, m, v in reads if stage in b.stages and m in b.members]


def change_a_constant(shaders, rng):
    shaders.bias += rng.randrange(1, 100)


def read_a_block(shaders, rng, kinds=("uniform", "buffer", *IMAGES)):
    if block := rng.choice([b for b in shaders.blocks if b.kind in kinds] or [None]):
        shaders.add_read(rng, block)


def stop_reading_a_block(shaders, rng):
    reads = shaders.reads[rng.choice(STAGES)]
    if found := [read for read in reads if read[0].kind != "pointer"]:
        reads.remove(rng.choice(found))


def read_another_block_instead(shaders, rng):
    reads = shaders.reads["frag"]
    if found := [read for read in reads if read[0].kind not in ("push", "pointer")]:
        reads.remove(old := rng.choice(found))
        alike = [b for b in shaders.blocks if b.kind == old[0].kind and b is not old[0]]
        shaders.add_read(rng, rng.choice(alike or [old[0]]))


def read_push_constants_or_a_pointer(shaders, rng):
    read_a_block(shaders, rng, ("push", "pointer"))


def stop_reading_anything(shaders, rng):
    shaders.reads[rng.choice(STAGES)].clear()


def add_up_doubles(shaders, rng):
    shaders.sum_type = "double"


def append_a_member(shaders, rng):
    block = rng.choice(shaders.structs)
    block.members.append(shaders.new_member(rng, block.kind))


def insert_a_member(shaders, rng):
    block = rng.choice(shaders.structs)
    block.members.insert(rng.randrange(len(block.members)), Member(shaders.new_name("m"), TYPES[0], 0))


def remove_a_member(shaders, rng):
    if len(members := rng.choice(shaders.structs).members) > 1:
        members.remove(rng.choice(members))


def shuffle_members(shaders, rng):
    rng.shuffle(rng.choice(shaders.structs).members)


def retype_a_member(shaders, rng):
    rng.choice(rng.choice(shaders.structs).members).type = rng.choice(TYPES)


def add_a_block(shaders, rng):
    shaders.add_block(rng, rng.choice(["uniform", "buffer", "texture"]))


def declare_in_both_stages(shaders, rng):
    for block in shaders.blocks:
        block.stages, block.variants = set(STAGES), (0, 1)


def rebind_a_block(shaders, rng):
    block = rng.choice(shaders.blocks)
    block.binding, block.alignment = 200 + shaders.blocks.index(block), 128


def change_a_blocks_kind(shaders, rng):
    block = rng.choice([b for b in shaders.blocks if b.kind in ("uniform", "buffer")])
    block.kind = "buffer" if block.kind == "uniform" else "uniform"


def change_an_images_kind(shaders, rng):
    rng.choice([block for block in shaders.blocks if block.kind in IMAGES]).kind = rng.choice(list(IMAGES))


def shuffle_declarations(shaders, rng):
    rng.shuffle(shaders.blocks)


BODY_EDITS = [change_a_constant, read_a_block, stop_reading_a_block, read_another_block_instead]
"""These ask nothing new of the host, but under `auto_bind`."""
OTHER_EDITS = [
    *(read_push_constants_or_a_pointer, stop_reading_anything, add_up_doubles, append_a_member),
    *(insert_a_member, remove_a_member, shuffle_members, retype_a_member, add_a_block),
    *(
        declare_in_both_stages,
        rebind_a_block,
        change_a_blocks_kind,
        change_an_images_kind,
        shuffle_declarations,
    ),
]
