"""Chooses the arguments with which Slang compiles HLSL, and refuses `compiler_args` that cannot apply."""

import re
from collections.abc import Sequence

from shader_assets.compilers.unit import CompileOptions
from shader_assets.errors import ShaderError

UNKNOWN_FORMATS = "-fspv-use-unknown-image-format"
_SHARED_FLAGS = ("-fvk-invert-y", "-fvk-use-dx-position-w")
"""DXC's options that Slang has under the same name."""
_IGNORED_DXC_FLAGS = re.compile(r"-O[0-3d]|-Vd|-Wno-[\w-]+|-fspv-extension=\w+")
_REFUSED_SLANG_FLAGS = re.compile(
    r"-(matrix-layout-.*|fvk-(\w-shift|use-\w+-layout|bind-globals)|force-glsl-scalar-layout"
    r"|default-image-format-unknown|obfuscate|emit-spirv-via-glsl)"
)
"""Slang's options for what this folder's SPIR-V passes decide, or that would keep them from working."""
_STATIC_WITHOUT_VALUE = re.compile(
    r"(?<!groupshared )\bstatic (?!groupshared)"
    r"(struct |[^;(){}=]*[,;]|[^;(){}=]*=[^;]*, \w+ (\[[^]]*\] )*(;|, \w+ (\[[^]]*\] )*=))"
)
"""Matches a `static` variable that may lack an initialiser, in tokens that are joined by spaces."""
# Bindings, globals, resources in a cbuffer, inheritance and conversions are as HLSL has them.
_QUIET = ["-Wno-39001", "-Wno-39019", "-Wno-31106", "-Wno-31107", "-Wno-30816", "-Wno-30081"]
_QUIET += ["-Wno-38052"]  # An SV_Position may be hidden from Slang.


def arguments(options: CompileOptions, tokens: Sequence[str]) -> list[str]:
    """Returns the further arguments that make Slang treat an HLSL source as DXC does.

    `tokens` are the preprocessed source. Raises ShaderError if `compiler_args` has an option of Slang's that
    would clash with DXC's meaning, or one of DXC's that Slang cannot honour.
    """
    given = options.compiler_args
    for word in given.slang:
        if _REFUSED_SLANG_FLAGS.fullmatch(word):
            raise ShaderError(f"compiler_args.slang: HLSL cannot have {word}; see the [hlsl] table")
    for word in given.dxc_for_spirv:
        if word not in (*_SHARED_FLAGS, UNKNOWN_FORMATS) and not _IGNORED_DXC_FLAGS.fullmatch(word):
            name = "dxc" if word in given.dxc else "spirv"
            raise ShaderError(f"compiler_args.{name}: Slang cannot honour {word}")
    words = ["-unscoped-enum", *_QUIET, *(word for word in _SHARED_FLAGS if word in given.dxc_for_spirv)]
    if options.hlsl.version < 2021:
        words.append("-disable-short-circuit")
    if _STATIC_WITHOUT_VALUE.search(" ".join(tokens)):  # DXC starts it at zero.
        words += ["-zero-initialize", "-Wno-41017"]
    return words
