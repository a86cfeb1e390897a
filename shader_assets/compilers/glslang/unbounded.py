"""Finds the arrays of descriptors that GLSL declares without a length, as in `uniform sampler2D maps[];`.

glslang leaves such an array unbounded only if a variable indexes it. Otherwise the module has the length
that the constant indexes need, or 1.
"""

import re

from shader_assets.source.declarations import glsl_globals
from shader_assets.spirv.module import before_code

_ARRAY_TYPE = re.compile(rb"(?s)[\x1c\x1d](?=\0[\x03\x04]\0(....))")
"""Matches an OpTypeArray or an OpTypeRuntimeArray, and gives its id."""
_RESOURCE_POINTER = re.compile(rb"(?s)\x20\0\x04\0(?=....[\0\x02\x0c]\0\0\0(....))")
"""Matches an OpTypePointer into UniformConstant, Uniform or StorageBuffer, and gives the id of its target."""


def may_have_any(spirv: bytes) -> bool:
    """Returns whether a module may have an array of descriptors. This quick search errs towards yes."""
    targets = set(_RESOURCE_POINTER.findall(declarations := before_code(spirv)))
    return bool(targets) and not targets.isdisjoint(_ARRAY_TYPE.findall(declarations))


def arrays(code: str) -> tuple[str, ...]:
    """Returns the names of the resources that preprocessed GLSL declares as arrays without a length."""
    is_unbounded = {}
    for declared in glsl_globals(code):
        if "uniform" in declared.words or "buffer" in declared.words:
            text = declared.text.rpartition("}")[2]
            # The brackets may follow the type, and a later declaration may give the length.
            of_type = any(f"[ ] {name} " in f"{text} " for name in declared.variables[:1])
            for name in declared.variables:
                is_unbounded[name] = f" {name} [ ]" in text or (of_type and f" {name} [" not in text)
    return tuple(name for name, unbounded in is_unbounded.items() if unbounded)
