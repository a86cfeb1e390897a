"""Seeded projects to measure on. Each function fills a folder, shaders.toml included."""

import shutil
from pathlib import Path
from random import Random
from string import Template

_DATA = Path(__file__).with_name("data")
OPTIMIZE = 'optimize = "performance"\n'
_PER_FOLDER = 10
_INCLUDES = "#extension GL_GOOGLE_include_directive : require\n"

_VERTEX = """
layout(push_constant) uniform Draw { mat4 model; vec4 tint; } draw;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec3 world;
layout(location = 1) out vec3 facing;
layout(location = 2) out vec2 place;

void main() {
    vec3 p = position * $unique;
    facing = mat3(draw.model) * normal;
    place = uv;
$body
    world = (draw.model * vec4(p, 1.0)).xyz;
    gl_Position = camera.projection * camera.view * vec4(world, 1.0);
}
"""
_VERTEX_EFFECTS = (
    "p.y += $a * sin(p.x * $b + camera.time);",
    "p += normal * $a;",
    "place = place * $a + camera.time * $b;",
    "facing = normalize(transpose(inverse(mat3(draw.model))) * facing);",
    "p.xz = mat2(cos(p.y * $a), sin(p.y * $a), -sin(p.y * $a), cos(p.y * $a)) * p.xz;",
    "if (distance(p, camera.eye.xyz) > 50.0 * $a) { p = floor(p * $b) / $b; }",
    "p += draw.tint.xyz * float(gl_InstanceIndex) * $a;",
)
_FRAGMENT = """
layout(set = 1, binding = 0) uniform sampler2D albedo_map;
layout(set = 1, binding = 1) uniform sampler2D detail_map;
layout(location = 0) in vec3 world;
layout(location = 1) in vec3 facing;
layout(location = 2) in vec2 place;
layout(location = 0) out vec4 result;

void main() {
    vec3 colour = texture(albedo_map, place).rgb * $unique;
    vec3 n = normalize(facing);
    vec3 v = normalize(camera.eye.xyz - world);
$body
    result = vec4(colour, 1.0);
}
"""
_FRAGMENT_EFFECTS = (
    "colour *= max(dot(n, normalize(camera.lights[0].xyz - world)), 0.1 * $a);",
    "colour += $a * pow(max(dot(reflect(-v, n), camera.lights[1].xyz), 0.0), 16.0 * $b);",
    "colour = mix(vec3($a), colour, exp(-$b * distance(world, camera.eye.xyz)));",
    "colour = pow(colour / (colour + $a), vec3(1.0 / 2.2));",
    "if (texture(detail_map, place).a < 0.5 * $a) { discard; }",
    "for (int i = -$taps; i <= $taps; ++i) { colour += $a * texture(detail_map, place + $b * i).rgb; }",
    "colour += $a * pow(1.0 - abs(dot(n, v)), 3.0);",
    "for (int i = 0; i < $taps; ++i) { colour += shade(colour, n, v, camera.lights[i].xyz - world, $a); }",
)
_COMPUTE = """
layout(local_size_x = 64) in;
struct Particle { vec4 position; vec4 velocity; };
layout(set = 1, binding = 0) buffer Particles { Particle particles[]; };
layout(push_constant) uniform Tick { float seconds; uint count; } tick;

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= tick.count) { return; }
    vec3 p = particles[index].position.xyz;
    vec3 speed = particles[index].velocity.xyz * $unique;
$body
    particles[index] = Particle(vec4(p + speed * tick.seconds, 1.0), vec4(speed, 0.0));
}
"""
_COMPUTE_EFFECTS = (
    "speed.y -= 9.81 * $a * tick.seconds;",
    "if (p.y < $a) { speed = reflect(speed, vec3(0.0, 1.0, 0.0)) * $b; }",
    "for (uint i = 0; i < tick.count; ++i) { speed += $a * normalize(particles[i].position.xyz - p + $b); }",
    "speed += $a * cross(sin(p * $b + camera.time), cos(p.zxy));",
    "speed *= min(1.0, 10.0 * $a / length(speed));",
)
_STAGES = {
    "vert": (_VERTEX, _VERTEX_EFFECTS),
    "frag": (_FRAGMENT, _FRAGMENT_EFFECTS),
    "comp": (_COMPUTE, _COMPUTE_EFFECTS),
}


def _write(folder: Path, path: str, text: str) -> str:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(text)
    return path


def _start(folder: Path, *includes: str, settings: str) -> None:
    _write(folder, "shaders.toml", f'include = ["include"]\n{settings}')
    (folder / "include").mkdir(exist_ok=True)
    for name in includes:
        shutil.copyfile(_DATA / name, folder / "include" / name)


def _fill(template: str, random: Random, index: int = 0, body: str = "") -> str:
    a, b = (f"{random.uniform(0.1, 0.9):.3f}" for _ in range(2))
    unique = f"{1 + (index + 1) / 100_000:.5f}"  # No two modules are equal, so no cache can skip one.
    return Template(template).substitute(a=a, b=b, taps=random.randint(2, 4), unique=unique, body=body)


def _glsl(template: str, body: str, random: Random, index: int, *, include: bool) -> str:
    shared = ["camera.glsl", *["lighting.glsl"] * ("shade(" in body)]
    if include:
        head = _INCLUDES + "".join(f'#include "{name}"\n' for name in shared)
    else:
        head = "\n".join((_DATA / name).read_text() for name in shared)
    return f"#version 450\n{head}{_fill(template, random, index, body)}"


def generate(folder: Path, count: int, settings: str = OPTIMIZE) -> list[str]:
    """Distinct GLSL shaders, half of them with includes. Gives their paths.

    As in real samples, most are short, and a few are several times as long.
    """
    _start(folder, "camera.glsl", "lighting.glsl", settings=settings)
    random, paths = Random(1), []
    for index in range(count):
        [stage] = random.choices(list(_STAGES), weights=[45, 47, 8])
        template, effects = _STAGES[stage]
        chosen = random.choices(effects, k=min(round(random.lognormvariate(0.6, 0.9)) + 1, 24))
        body = "\n".join(f"    {_fill(effect, random)}" for effect in chosen)
        text = _glsl(template, body, random, index, include=index % 2 == 0)
        paths.append(_write(folder, f"scene{index // _PER_FOLDER:03}/pass{index:04}.{stage}", text))
    return paths


def _materials(folder: Path, count: int, language: str) -> list[str]:
    random, template = Random(2), (_DATA / f"lit.{language}").read_text()
    return [
        _write(folder, f"materials/lit{index:03}.{language}", _fill(template, random, index))
        for index in range(count)
    ]


def generate_slang(folder: Path, count: int, settings: str) -> list[str]:
    """Slang files with two entry points and an import each. Gives their paths."""
    _start(folder, "surface.slang", settings=settings)
    return _materials(folder, count, "slang")


def generate_hlsl(folder: Path, count: int, settings: str) -> list[str]:
    """HLSL files with two entry points and an include each. Gives their paths."""
    _start(folder, "surface.hlsli", settings=settings)
    return _materials(folder, count, "hlsl")


def generate_heavy(folder: Path, count: int, settings: str) -> None:
    """One compute shader with up to 80 variants, of which the dearest cost many times the cheapest."""
    choices = [(tile, bits, kind) for kind in range(4) for bits in (2, 4, 8, 16) for tile in (2, 3, 4, 5, 6)]
    variants = "".join(
        f'{{ name = "t{tile}b{bits}a{kind}", '
        f"defines = {{ TILE = {tile}, BITS = {bits}, ACTIVATION = {kind} }} }},\n"
        for tile, bits, kind in choices[:count]
    )
    _start(folder, settings=f"{settings}variants = [\n{variants}]\n")
    shutil.copyfile(_DATA / "matmul.comp", folder / "matmul.comp")


def generate_variants(folder: Path, axes: int, settings: str) -> None:
    """One fragment shader with 2 ** `axes` variants.

    As in real materials, some features matter only with another: here every third needs the one before it.
    """
    names = [f"F{axis:02}" for axis in range(axes)]
    table = ", ".join(f"{name} = [0, 1]" for name in names)
    _start(folder, "camera.glsl", "lighting.glsl", settings=f"{settings}variants = {{ {table} }}\n")
    random, blocks = Random(3), []
    for axis, name in enumerate(names):
        condition = f"{name} && {names[axis - 1]}" if axis % 3 == 2 else name
        effect = _fill(_FRAGMENT_EFFECTS[axis % len(_FRAGMENT_EFFECTS)], random)
        blocks.append(f"#if {condition}\n    {effect}\n#endif")
    _write(folder, "material.frag", _glsl(_FRAGMENT, "\n".join(blocks), random, 0, include=True))
