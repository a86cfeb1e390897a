"""Reads the C++ and Rust files that hold the fixed text of a pack's reader or of a reloader."""

import re

from shader_assets.spirv.target import TARGETS

_CONDITIONAL = re.compile(r"^(.*?) +// (SPIR-V|DXIL) only\n", re.MULTILINE)


def for_target(path: str, target: str) -> str:
    """Returns a file's text as a target needs it.

    A line that ends with `// SPIR-V only` or `// DXIL only` is kept for such targets, without those words.
    `.spv` becomes the extension of the target's modules.
    """
    with open(path, encoding="ascii") as file:
        text = file.read().replace(".spv", TARGETS[target].suffix)
    own = TARGETS[target].bytecode
    return _CONDITIONAL.sub(lambda line: f"{line[1]}\n" if line[2] == own else "", text)
