"""The inputs of the scaling cases. Each function takes a size, and most return a project's files by path."""

import json
from collections.abc import Callable, Iterable

Files = dict[str, str]
VERTEX = (
    "#version 450\nlayout(location = 0) out vec4 color;\nvoid main() { gl_Position = color = vec4(1); }\n"
)


def repeat(template: str, count: int) -> str:
    """Returns `count` lines of `template`, with each line's number in place of `@`."""
    return "".join(f"{line}\n" for line in numbered(template, count))


def numbered(template: str, count: int) -> list[str]:
    """Returns `count` copies of `template`, with each one's number in place of `@`."""
    return [template.replace("@", str(number)) for number in range(count)]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def config(**settings: object) -> Files:
    """Returns the shaders.toml with these settings."""
    return {"shaders.toml": "".join(f"{name} = {_toml(value)}\n" for name, value in settings.items())}


def fragment(value: object = 1, head: str = "", body: str = "") -> str:
    """Returns a fragment shader that writes `value`, with `head` before `main` and `body` at its end."""
    return (
        f"#version 450\n{head}layout(set = 1, binding = 0) uniform Scene {{ vec4 tint; }} scene;\n"
        "layout(location = 0) in vec4 color;\nlayout(location = 0) out vec4 result;\n"
        f"void main() {{\nresult = color * scene.tint * float({value});\n{body}}}\n"
    )


def paths(count: int) -> list[str]:
    """Returns the paths of `count` shaders, ten to a folder."""
    return [f"d{number // 10}/s{number}.frag" for number in range(count)]


def at(places: Iterable[str], text: Callable[[int], str] = fragment) -> Files:
    """Returns a file at each path, whose text follows from its number."""
    return {path: text(number) for number, path in enumerate(places)}


def shaders(count: int, **settings: object) -> Files:
    """Returns a project of `count` distinct GLSL shaders."""
    return at(paths(count)) | config(**settings)


def layouts(count: int, **settings: object) -> Files:
    """Returns a project of shaders whose blocks have one name, but different members."""
    block = "layout(binding = 0) uniform Material {{ vec4 m{}; }} material;\n"
    return at(paths(count), lambda number: fragment(number, block.format(number))) | config(**settings)


def variants(count: int, **settings: object) -> Files:
    """Returns a project of one shader with `count` distinct variants."""
    return {"a.frag": fragment("N")} | config(variants={"N": list(range(count))}, **settings)


def resources(count: int, **settings: object) -> Files:
    """Returns a project of one shader that reads `count` uniform blocks."""
    head = repeat("layout(binding = @) uniform Block@ { vec4 value; } block@;", count)
    return {"a.frag": fragment(1, head, repeat("result += block@.value;", count))} | config(**settings)


def members(count: int, **settings: object) -> Files:
    """Returns a project of one shader that reads a block of `count` members."""
    head = f"layout(binding = 0) buffer Big {{\n{repeat('vec4 m@;', count)}}} big;\n"
    return {"a.frag": fragment(1, head, repeat("result += big.m@;", count))} | config(**settings)


def functions(count: int, **settings: object) -> Files:
    """Returns a project of one shader that calls `count` functions."""
    head = repeat("vec4 f@(vec4 x) { return x.x > @.5 ? sin(x) : x; }", count)
    return {"a.frag": fragment(1, head, repeat("result = f@(result);", count))} | config(**settings)


def headers(count: int, template: str) -> Files:
    """Returns five shaders that each include `count` headers. In their text, `@` stands for a number."""
    includes = repeat('#include "h@.h"', count)
    included = dict(zip(numbered("h@.h", count), numbered(template, count), strict=True))
    return included | at(numbered("s@.frag", 5), lambda number: fragment(number, includes))


def kernels(count: int, attribute: str = '[shader("compute")]') -> str:
    """Returns HLSL or Slang with `count` compute entry points, from `k0` on."""
    kernel = attribute + " [numthreads(1, 1, 1)] void k@() { data[0] = @; }"
    return "RWStructuredBuffer<uint> data;\n" + repeat(kernel, count)


def wrapped_library(count: int) -> Files:
    """Returns a library of `count` functions with a wrapper each, and the tables for `compat spvedit`."""
    code = repeat("float f@(float x) { x += @; return x; } float w@(float x) { return f@(x); }", count)
    return config(library=True) | {
        "a.comp": f"#version 450\n{code}",
        "wrappers.tsv": repeat("w@\tf@\ta.comp\tfloat x\t", count),
        "capacity.tsv": "8\n",
    }
