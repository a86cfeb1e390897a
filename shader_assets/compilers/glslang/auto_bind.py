"""Finds the bindings and locations that `auto_bind` assigns.

In a module they look like those that the source states.
"""

import re

from shader_assets.errors import Diagnostic
from shader_assets.layout.facts import SourceFacts
from shader_assets.source.declarations import glsl_globals

_KINDS = {"in": "input", "out": "output", "uniform": "resource", "buffer": "resource"}


def assigned(code: str) -> dict[str, str]:
    """Returns the inputs, outputs and resources to which preprocessed GLSL gives no location or binding.

    The form is that of `SourceFacts.assigned`: `out Data { vec3 n; };` gives `{"output n": "Data.n"}`.
    """
    found: dict[str, str] = {}
    for declared in glsl_globals(code):
        kind = next((_KINDS[word] for word in declared.words if word in _KINDS), None)
        stated = r"\bbinding =|\bpush_constant\b" if kind == "resource" else r"\blocation ="
        if kind is None or re.search(stated, declared.text, re.IGNORECASE):
            continue
        block = declared.block
        names = {name: block or name for name in declared.variables if name not in _KINDS}
        if block and kind == "resource":
            names = {block: block}
        elif block and not names:
            names = {name: f"{block}.{name}" for name in declared.members}
        found |= {f"{kind} {name}": linked for name, linked in names.items()}
    return found


def unused_warnings(spirv: bytes, facts: SourceFacts) -> tuple[Diagnostic, ...]:
    """Returns a warning if an unused resource was left at a binding that a used one has, or else nothing.

    glslang numbers only what is used. The rest stands at binding 0, where a host must not bind it.
    """
    from shader_assets.layout.fingerprint import displaced
    from shader_assets.layout.reflect import reflect
    from shader_assets.spirv.module import Module

    descriptors = reflect(Module.parse(spirv), facts).descriptors
    names = [f"`{descriptor.name}`" for descriptor in displaced(descriptors)]
    text = f"`auto_bind` leaves what is unused at binding 0, which is taken: do not bind {', '.join(names)}"
    return (Diagnostic(text, level="warning"),) if names else ()
