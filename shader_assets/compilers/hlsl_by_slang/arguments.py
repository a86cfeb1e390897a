"""Slang's arguments for HLSL, with what `compiler_args` asks of either compiler."""

import re
from collections.abc import Sequence

from shader_assets.compilers.unit import CompileOptions
from shader_assets.errors import ShaderError

UNKNOWN_FORMATS = "-fspv-use-unknown-image-format"
_BOTH_HAVE = ("-fvk-invert-y", "-fvk-use-dx-position-w")
_WITHOUT_MEANING = re.compile(r"-O[0-3d]|-Wno-[\w-]+")
_SETTLED_BY_THE_PASSES = re.compile(
    r"-(matrix-layout-.*|fvk-(\w-shift|use-\w+-layout|bind-globals)|force-glsl-scalar-layout"
    r"|default-image-format-unknown|obfuscate|emit-spirv-via-glsl)"
)
_STATIC_WITHOUT_VALUE = re.compile(
    r"(?<!groupshared )\bstatic (?!groupshared)"
    r"(struct |[^;(){}=]*[,;]|[^;(){}=]*=[^;]*, \w+ (\[[^]]*\] )*(;|, \w+ (\[[^]]*\] )*=))"
)
# Bindings, globals, resources in a cbuffer and inheritance are as HLSL has them.
_QUIET = ["-Wno-39001", "-Wno-39019", "-Wno-31106", "-Wno-31107", "-Wno-30816"]


def arguments(options: CompileOptions, tokens: Sequence[str]) -> list[str]:
    given = options.compiler_args
    for word in given.slang:
        if _SETTLED_BY_THE_PASSES.fullmatch(word):
            raise ShaderError(f"compiler_args.slang: HLSL cannot have {word}; see the [hlsl] table")
    for word in given.dxc:
        if word not in (*_BOTH_HAVE, UNKNOWN_FORMATS) and not _WITHOUT_MEANING.fullmatch(word):
            raise ShaderError(f"compiler_args.dxc: Slang cannot honour {word}")
    words = ["-unscoped-enum", *_QUIET, *(word for word in _BOTH_HAVE if word in given.dxc)]
    if options.hlsl.version < 2021:
        words.append("-disable-short-circuit")
    if _STATIC_WITHOUT_VALUE.search(" ".join(tokens)):  # DXC starts it at zero.
        words += ["-zero-initialize", "-Wno-41017"]
    return words
