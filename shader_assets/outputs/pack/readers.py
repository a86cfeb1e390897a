"""Prints the C++ and the Rust that read a set's pack. Their fixed text is in the files `reader.*` here.

A reader opens only a pack with its own `layout_id`, which covers the names of all modules. So the variant
tables can give a module's index, as they do for the arrays.
"""

import os
from collections.abc import Sequence

from shader_assets.kinds import BANNER, CPP_PACK
from shader_assets.outputs.host import templates
from shader_assets.outputs.host.listing import list_modules
from shader_assets.outputs.host.model import Embedded, SetName
from shader_assets.outputs.host.variants import DeclaredAxes
from shader_assets.project.module_name import ModuleName

_MODULE = """\
struct Module {
    const char* name;
    const std::uint32_t* words;
    std::uint32_t size;  // in words
    std::size_t byte_size;
};

extern const std::size_t module_count;
// A pack opens only if it was built with the same modules and layouts, which this stands for.
extern const char* const layout_id;
"""


def cpp(set: SetName, names: Sequence[ModuleName], axes: DeclaredAxes, layout_id: str) -> tuple[bytes, bytes]:
    """Returns `<set>_pack.h` and `<set>_pack.cpp`. Raises ShaderError if two modules get one identifier."""
    from shader_assets.outputs.cpp import arrays, syntax, variant_lookups

    listing, _ = list_modules(_without_words(names), axes, arrays.naming(set))
    parameter = f"const {syntax.full_namespace(set)}::pack::Pack& pack, "
    lookups = variant_lookups.declarations(
        listing, "const Module*", "pack.at({})", parameter, missing="pack.no_variant"
    )
    preamble = _includes("cstddef cstdint filesystem memory string") + variant_lookups.support(listing)
    header = syntax.header(set, "PACK", preamble, _in_namespace(_MODULE, _text("reader.h", set) + lookups))
    body = _in_namespace(
        f"const std::size_t module_count = {len(names)};",
        f"const char* const layout_id = {syntax.string(layout_id)};\n",
        *variant_lookups.definitions(listing),
        _text("reader.cpp", set),
    )
    includes = f'#include "{set.name}{CPP_PACK.suffixes[0]}"\n\n'
    includes += _includes("cstring fstream mutex utility vector zstd.h")
    return header, f"{BANNER}{includes}\n{syntax.in_namespace(set, body)}".encode()


def rust(set: SetName, names: Sequence[ModuleName], axes: DeclaredAxes, layouts: bytes) -> bytes:
    """Returns `<set>_pack.rs`. It ends with `layouts`, the set's structs and tables with its `layout_id`."""
    from shader_assets.outputs.rust import variant_lookups
    from shader_assets.outputs.rust.syntax import ALLOW, NAMING

    listing, _ = list_modules(_without_words(names), axes, NAMING)
    lines = [
        BANNER,
        *(ALLOW, "#[allow(unused_macros)]", "mod reader {", _text("reader.rs", set) + "}"),
        *(ALLOW, "pub use self::reader::{Decompress, Module, Pack};"),
        *(ALLOW, "pub(crate) use self::reader::system_zstd;"),
        *(ALLOW, f"pub const module_count: usize = {len(names)};", ""),
        *variant_lookups.lines(
            listing,
            "::std::io::Result<Option<super::super::Module<'_>>>",
            "pack.at({}.unwrap_or(usize::MAX))",
            "pack: &super::super::Pack, ",
        ),
    ]
    return "\n".join([*lines, "", ""]).encode() + layouts


def _without_words(names: Sequence[ModuleName]) -> list[Embedded]:
    """Returns modules as `list_modules` takes them, with only their names."""
    return [Embedded(name, "", 0) for name in names]


def _in_namespace(*parts: str) -> str:
    """Returns C++ in the namespace `pack`, which keeps its names apart from those of the set's arrays."""
    return "\n".join(["namespace pack {\n", *parts, "}  // namespace pack\n"])


def _includes(headers: str) -> str:
    """Returns an `#include <...>` line for each word."""
    return "".join(f"#include <{header}>\n" for header in headers.split())


def _text(file: str, set: SetName) -> str:
    """Returns the text of a file that lies beside this module, as the set's target needs it."""
    return templates.for_target(os.path.join(os.path.dirname(__file__), file), set.target)
