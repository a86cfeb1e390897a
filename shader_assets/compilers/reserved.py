"""The arguments that `compiler_args` may not hold, since they would conflict with the build's own."""

import re
from collections.abc import Iterator, Sequence

from shader_assets.compilers.unit import Unit
from shader_assets.errors import ShaderError

_OUTPUT = "the build names its outputs itself; use `out` and `emit`"
_UNTRACKED = "the build would not know which files the compiler reads"

# A pattern starts after an argument's `-` or `/`. Each argument is followed by a space, and then the next.
_DXC = {
    r"T": "use `stage` and `hlsl.shader_model`",
    r"E|exports ": "use `entries`",
    r"fspv-entrypoint-name": "use `entry_name`",
    r"spirv |metal |fspv-target-env": "use `targets` and `emit`",
    r"I": "use `include`",
    r"Z[is] ": "use `debug`",
    r"Zp[rc] ": "use `hlsl.matrices`",
    r"HV ": "use `hlsl.version`",
    r"enable-16bit-types ": "use `hlsl.types_16bit`",
    r"fvk-use-(dx|gl|scalar)-layout ": "use `hlsl.packing`",
    r"fvk-[tsbu]-shift \S+ all ": "use `hlsl.shifts`",
    r"F[a-z]|M[DF]? |MF|Po? |ast-dump|Odump |dumpbin |link |recompile |verify|extractrootsignature ": _OUTPUT,
    r"getprivate|-?help|-version |\? ": _OUTPUT,
    r"set(rootsignature|private)|import-binding-table": _UNTRACKED,
}
_GLSLANG = {
    r"S |D ": "use `stage` and `language`",
    r"e |-entry-point |-source-entrypoint |-sep ": "use the `rename-entry` edit",
    r"[VG]\d* |-client |-target-env (?!spirv1)": "use `targets`",
    r"I": "use `include`",
    r"P|-[DUP] |-define-macro |-undef-macro |-preamble-text ": "use `defines`, or -DNAME and -UNAME",
    r"-no-link ": "use `library`",
    r"[oxEcvhs] |-(vn|variable-name|depfile|stdin|version|help) |dump(full)?version ": _OUTPUT,
}
_SLANG = {
    r"(lang|stage|entry) ": "use `language`, `stage` and `entries`",
    r"fvk-use-entrypoint-name ": "use `entry_name`",
    r"(target|profile) ": "use `targets`",
    r"I": "use `include`",
    r"(o|E|h|v|help|version|depfile|reflection-json|no-codegen|output-\S+) ": _OUTPUT,
    r"msvc-style-bitfield-packing ": "manifests and host code would have the wrong bits",
    r"(r|file-system|load-repro\S*) ": _UNTRACKED,
    # These also change Slang's global session, and with it every later compile in the same worker.
    r"((glslang|spirv-\w+)-path|spirv-core-grammar|(load|compile)-core-module) ": _UNTRACKED,
}
_RESERVED = {
    "dxc": ("[-/]", _DXC),
    "dxil": ("[-/]", _DXC),
    "spirv": ("[-/]", _DXC),
    "glslang": ("-", _GLSLANG),
    "slang": ("-", _SLANG),
}
"""For each list of `compiler_args`: how an option starts, and the advice for each refused pattern."""


def refusals(name: str, words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields the index and the error text of each argument in `words` that `compiler_args` may not hold.

    `name` is the list's key in that setting, such as `dxc`. The text says which setting to use instead.
    """
    if name not in _RESERVED:
        return
    start, table = _RESERVED[name]
    for index, word in enumerate(words):
        rest = " ".join(words[index:]) + " "
        if word.startswith("@"):
            yield index, f"{word} cannot be given here: {_UNTRACKED}"
        for pattern, advice in table.items():
            if re.match(f"{start}(?:{pattern})", rest):
                yield index, f"{word} cannot be given here: {advice}"


def refuse_redefinitions(unit: Unit, words: Sequence[str]) -> None:
    """Raises ShaderError if a `-D` or `-U` among the arguments `words` names one of the unit's macros.

    `compiler_args` may define further macros, but none that `defines` or a variant does.
    """
    defined = dict(unit.options.defines)
    for name in re.findall(r"(?:^| )[-/][DU] ?(\w+)", " ".join(words)):
        if name in defined:
            raise ShaderError(f"`compiler_args` sets the macro {name}, and so does `defines` or a variant")
