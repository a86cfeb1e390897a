"""Prints the Vulkan Validation Layers' two C++ files of embedded GPU-AV shaders."""

from collections.abc import Sequence

from shader_assets.kinds import BANNER
from shader_assets.outputs.host import array_elements, names
from shader_assets.outputs.host.model import Embedded, Load

HEADER, SOURCE = "gpuav_offline_spirv.h", "gpuav_offline_spirv.cpp"


def files(modules: Sequence[Embedded], load: Load) -> dict[str, bytes]:
    """Returns the header and the source that embed `modules` as arrays, by file name.

    An array is named after its shader's folder and file. Raises ShaderError if two get the same name.
    """
    paths = ["_".join(module.name.source.split("/")[-2:]) for module in modules]
    arrays = [(names.identifier(names.with_code_points(p)), m) for p, m in zip(paths, modules, strict=True)]
    symbols = ([name + suffix for suffix in module.suffixes] for name, module in arrays)
    names.refuse_clashes([module.name for module in modules], symbols, "C++")
    # The header holds no values, since MSVC misses changes to arrays in headers.
    header, source = [f"{BANNER}\n#pragma once\n\n#include <cstdint>\n"], [f'{BANNER}\n#include "{HEADER}"\n']
    for name, module in sorted(arrays, key=lambda pair: pair[0]):
        words = array_elements.words(load(module.digest)).decode().removesuffix(",\n")
        count = module.size // 4
        offsets = {f"{name}_function_{n}_offset": at for n, at in enumerate(module.function_offsets)}
        declared = [f"{name}_size", f"{name}[]", *offsets]
        defined = [f"{name}_size = {count}", f"{name}[{count}] = {{\n{words}}}"]
        defined += [f"{symbol} = {at}" for symbol, at in offsets.items()]
        header.append("".join(f"extern const uint32_t {item};\n" for item in declared))
        source.append("".join(f"[[maybe_unused]] const uint32_t {item};\n" for item in defined))
    return {HEADER: "\n".join(header).encode(), SOURCE: "\n".join(source).encode()}
