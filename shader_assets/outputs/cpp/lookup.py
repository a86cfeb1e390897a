"""Prints the C++ that finds a module by name or variant. It has no sizes, so shader edits leave it alone."""

from collections.abc import Container

from shader_assets.outputs.cpp import syntax, variant_lookups
from shader_assets.outputs.host.listing import Listing
from shader_assets.outputs.host.model import SetName
from shader_assets.spirv.target import TARGETS

_FIND = """\
const Module* find(const char* name) noexcept {
    std::size_t low = 0, high = module_count;
    while (name && low < high) {
        const std::size_t middle = low + (high - low) / 2;
        const int order = std::strcmp(name, modules[middle]->name);
        if (order == 0) return modules[middle];
        if (order < 0) high = middle; else low = middle + 1;
    }
    return nullptr;
}
"""


def module_struct(set: SetName, listing: Listing) -> str:
    """Returns the definition of struct `Module`.

    Several of a set's files have it, so it has a guard for unity builds, which compile them as one.
    """
    lines = [
        "struct Module {",
        "    const char* name;",
        "    const std::uint32_t* words;",
        "    std::uint32_t size;  // in words",
        *(["    std::size_t byte_size;"] if set.is_dxil else []),
        *(f"    const char* {name};  // ends with NUL; null if not embedded" for name in listing.languages),
        "};",
    ]
    return syntax.guarded(set, "MODULE", "\n".join(lines) + "\n")


def declarations(set: SetName, listing: Listing) -> str:
    """Returns the header's part of the lookups: struct `Module`, `find`, and each shader's variant enums."""
    lines = [
        module_struct(set, listing),
        "// Every module, sorted by name, then null.",
        "extern const Module* const modules[];",
        "extern const std::size_t module_count;",
        "",
        f"// The module with this path in the set, without `{TARGETS[set.target].suffix}`, or null.",
        "const Module* find(const char* name) noexcept;",
    ]
    return "\n".join([*lines, variant_lookups.declarations(listing, "const Module*", "modules[{}]")])


def definitions(listing: Listing, defined: Container[str]) -> str:
    """Returns the source file's part of the lookups: the tables of modules and of variants, and `find`.

    `defined` has the identifiers of the modules that the same file defines. The others are declared `extern`.
    """
    elsewhere = [f"extern const Module {name};" for name in listing.identifiers if name not in defined]
    lines = ["namespace detail::record {", *elsewhere, "}", ""] if elsewhere else []
    lines += [
        "const Module* const modules[] = {",
        *(f"    &detail::record::{name}," for name in listing.identifiers),
        "    nullptr,",
        "};",
        f"const std::size_t module_count = {len(listing.identifiers)};",
        "",
        _FIND,
    ]
    return "\n".join([*lines, *variant_lookups.definitions(listing)])
