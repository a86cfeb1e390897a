"""The C++ that finds a module by name or variant. It holds no sizes, so shader edits leave it alone."""

from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from shader_assets.outputs.cpp.syntax import spell
from shader_assets.outputs.host import variants
from shader_assets.outputs.host.names import Names
from shader_assets.project.module_name import ModuleName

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


class Listing(Struct, frozen=True):
    """A set's modules, sorted by path."""

    arrays: Sequence[str]
    names: Sequence[ModuleName]
    shaders: dict[Names, list[int]]
    """The identifiers of each shader that has variants, and their places in `names`."""

    def lookups(self) -> Iterator[tuple[Names, variants.Lookup]]:
        for shader, indexes in self.shaders.items():
            yield shader, variants.lookup(self.names, indexes, spell)


def declarations(listing: Listing, languages: Sequence[str]) -> str:
    lines = [
        "struct Module {",
        "    const char* name;",
        "    const std::uint32_t* words;",
        "    std::uint32_t size;  // in words",
        *(f"    const char* {language};  // ends with NUL; null if not embedded" for language in languages),
        "};",
        "",
        "// Every module, sorted by name, then null.",
        "extern const Module* const modules[];",
        "extern const std::size_t module_count;",
        "",
        "// The module with this path in the set, without `.spv`, or null.",
        "const Module* find(const char* name) noexcept;",
    ]
    for (shader, *aliases), lookup in listing.lookups():
        lines += ["", f"namespace variants::{shader} {{"]
        lines += [
            f"enum class {axis.name} : unsigned {{ {', '.join(axis.values)} }};" for axis in lookup.axes
        ]
        lines.append("// Null for a combination that is not built.")
        lines += [f"const Module* find({', '.join(axis.name for axis in lookup.axes)}) noexcept;", "}"]
        lines += [f"namespace variants {{ namespace {alias} = {shader}; }}" for alias in aliases]
    return "\n".join(lines) + "\n"


def definitions(listing: Listing, defined: Container[str]) -> str:
    """The tables and functions, for a file that has defined the records of `defined` already."""
    elsewhere = [f"extern const Module {name};" for name in listing.arrays if name not in defined]
    lines = ["namespace detail::record {", *elsewhere, "}", ""] if elsewhere else []
    lines += [
        "const Module* const modules[] = {",
        *(f"    &detail::record::{name}," for name in listing.arrays),
        "    nullptr,",
        "};",
        f"const std::size_t module_count = {len(listing.arrays)};",
        "",
        _FIND,
    ]
    for (shader, *_), lookup in listing.lookups():
        lines += _variant_lookup(shader, lookup)
    return "\n".join(lines)


def _variant_lookup(shader: str, lookup: variants.Lookup) -> list[str]:
    # `enum`, since a parameter may hide an axis of the same name.
    parameters = ", ".join(f"enum {axis.name} a{n}" for n, axis in enumerate(lookup.axes))
    numbers = [f"unsigned(a{n})" for n in range(len(lookup.axes))]
    return [
        f"const Module* variants::{shader}::find({parameters}) noexcept {{",
        "    static const std::uint32_t table[] = {",
        *(f"        {row}" for row in lookup.rows()),
        "    };",
        *(
            f"    if ({number} >= {len(axis.values)}) return nullptr;"
            for number, axis in zip(numbers, lookup.axes, strict=True)
        ),
        f"    return modules[table[{lookup.index(numbers)}]];",
        "}",
        "",
    ]
