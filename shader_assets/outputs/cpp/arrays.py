"""Prints a set's modules as C++ arrays: `<set>_spirv.h` and its source files.

A module's identifier, NAME, is a constant pointer and not the array itself. That lets equal modules share one
array with no trace in the header, so that no edit to a function body recompiles the code that includes it.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from hashlib import sha256
from zlib import crc32

from msgspec import msgpack

from shader_assets.errors import ConfigError
from shader_assets.kinds import BANNER, CPP, PART
from shader_assets.outputs.cpp import lookup, syntax, variant_lookups
from shader_assets.outputs.host import array_elements
from shader_assets.outputs.host.listing import Listing, NamedArray, list_modules
from shader_assets.outputs.host.model import Embedded, Generated, Load, SetName
from shader_assets.outputs.host.names import Naming, escape, identifier, with_code_points
from shader_assets.outputs.host.variants import DeclaredAxes

_HEADER, _SOURCE = CPP.suffixes
_MODULES_IN_ONE_FILE = 128
_MODULES_A_FILE = 64
_KEPT_TOGETHER = 32
"""Up to this many modules of one source share a file, since one edit changes them all."""
_DATA = "\0"
"""Stands for a source file's arrays while the rest is put together, so that they are copied only once."""

_OWN_NAMES = frozenset(
    {"Module", "find", "modules", "module_count", "variants", "detail", "Reloader"}
    | {"layout", "types", "pipelines", "shared_sets", "device_needs", "layout_id"}
)


def array_name(path: str) -> str:
    """Returns the C++ identifier for a module's path in its set: `fx/blur.comp` gives `fx_blur_comp`."""
    name = identifier(with_code_points(path))
    # A name may start like a compiler's macro, as `__frag` does for `_.frag`. Few also end like one.
    if name.endswith("__"):
        return syntax.sanitize(name)
    return escape(escape(name, syntax.reserved()), _OWN_NAMES)


NAMING = Naming("C++", array_name, syntax.sanitize)
_FOR_DIRECT3D = Naming(
    "C++",
    lambda path: escape(array_name(path), syntax.reserved_on_windows()),
    lambda text: escape(syntax.sanitize(text), syntax.reserved_on_windows()),
)


def naming(set: SetName) -> Naming:
    """Returns the rules for the identifiers in a set's C++."""
    return _FOR_DIRECT3D if set.is_dxil else NAMING


def source_names(set_name: str, module_count: int, file_count: int | None = None) -> list[str]:
    """Returns the names of a set's `.cpp` files. If there are several, the first has only the lookup tables.

    Without `file_count`, their number follows from `module_count`. Raises ConfigError for a count below 1.
    """
    if file_count is None:
        needed = -(-module_count // _MODULES_A_FILE)
        file_count = 1 if module_count <= _MODULES_IN_ONE_FILE else 1 + (1 << (needed - 1).bit_length())
    if file_count < 1:
        raise ConfigError(f"set {set_name} needs at least 1 C++ source file, not {file_count}")
    return [set_name + _SOURCE, *(set_name + PART.format(n) + _SOURCE for n in range(1, file_count))]


def files(
    set: SetName,
    modules: Sequence[Embedded],
    load: Load,
    file_count: int | None = None,
    axes: DeclaredAxes = (),
) -> list[Generated]:
    """Returns the C++ files that embed `modules`, not yet rendered: the header, then those of `source_names`.

    Raises ShaderError if two modules get one identifier, or the set's namespace is not valid.
    """
    syntax.namespace(set)  # Refuses a bad `cpp_namespace` before anything is rendered.
    listing, arrays = list_modules(modules, axes, naming(set), set.is_dxil)
    sources = source_names(set.name, len(modules), file_count)
    parts = _split(arrays, _file_hashes(listing), max(len(sources) - 1, 1))
    if len(sources) > 1:
        parts.insert(0, [])
    generated = [Generated(set.name + _HEADER, (set, listing.digest), partial(_header, set, arrays, listing))]
    for file, part in zip(sources, parts, strict=True):
        has_tables = file == sources[0]
        inputs = (set, listing.languages, _digest(tuple(part)), has_tables and listing.digest)
        generated.append(Generated(file, inputs, partial(_source, set, part, listing, has_tables, load)))
    return generated


@lru_cache(maxsize=256)
def _digest(part: tuple[NamedArray, ...]) -> str:
    """Returns a hash of one source file's modules. It is cached, since an edit changes only one file's."""
    return sha256(msgpack.encode(part)).hexdigest()


def _split(arrays: Sequence[NamedArray], hashes: Sequence[int], count: int) -> list[list[NamedArray]]:
    """Divides a set's arrays among `count` source files, each by its number in `hashes`.

    Equal modules go where the first of them belongs. So a module that joins or leaves a group of equals
    changes the groups' files and its own, however many members they have.
    """
    parts: list[list[NamedArray]] = [[] for _ in range(count)]
    first_hashes: dict[str, int] = {}
    for array, own_hash in zip(arrays, hashes, strict=True):
        parts[first_hashes.setdefault(array[1].digest, own_hash) % count].append(array)
    return parts


@lru_cache(maxsize=32)
def _file_hashes(listing: Listing) -> list[int]:
    """Returns for each module the hash that picks its source file.

    It is the hash of the shader's name, or of the module's own if the shader has too many for one file.
    """
    counts = Counter(name.source for name in listing.names)
    keys = (n.source_name if counts[n.source] <= _KEPT_TOGETHER else n.path for n in listing.names)
    # A CRC is linear, so names that differ in a few digits would leave some files empty without mixing.
    return [crc32(key.encode()) * 0x9E3779B97F4A7C15 >> 40 for key in keys]


def _header(set: SetName, arrays: Sequence[NamedArray], listing: Listing) -> bytes:
    """Returns the text of `<set>_spirv.h`, which declares each module's symbols and the lookups."""
    body = f"{_declarations(arrays, set.is_dxil)}\n{lookup.declarations(set, listing)}"
    preamble = f"#include <cstddef>\n#include <cstdint>\n{variant_lookups.support(listing)}"
    return syntax.header(set, "SPIRV", preamble, body)


def _declarations(arrays: Sequence[NamedArray], is_dxil: bool) -> str:
    """Returns the `extern` declarations of these modules' symbols."""
    lines = ["// NAME points to a module's words, and NAME_size counts them.\n"]
    if is_dxil:
        lines.append("// They hold DXIL: NAME and NAME_byte_size make a D3D12_SHADER_BYTECODE.\n")
    for name, module in arrays:
        lines.append(f"extern const std::uint32_t* const {name};\nextern const std::uint32_t {name}_size;\n")
        if is_dxil:
            lines.append(f"extern const std::size_t {name}_byte_size;\n")
        for n in range(len(module.function_offsets)):
            lines.append(f"extern const std::uint32_t {name}_function_{n}_offset;\n")
        for language, _ in module.texts:
            lines.append(f"extern const char* const {name}_{language};\n")
            lines.append(f"extern const std::uint32_t {name}_{language}_size;\n")
    return "".join(lines)


def _source(
    set: SetName, part: Sequence[NamedArray], listing: Listing, has_tables: bool, load: Load
) -> bytes:
    """Returns the text of one `.cpp` file, which defines the modules in `part`. Equal data is stored once.

    With `has_tables`, it also defines the lookup tables and functions for the whole set. Only that file
    includes the header. The others declare their own modules, since compiling a set would otherwise take time
    in proportion to its files times its modules.
    """
    stored: dict[str, tuple[str, int]] = {}
    data: list[bytes] = []
    public, records = [], []
    for name, module in part:
        size = -(-module.size // 4)
        if module.digest not in stored:
            stored[module.digest] = name, size
            elements = array_elements.stored_words(module.digest, load)
            data += f"const std::uint32_t {name}[{size}] = {{\n".encode(), elements, b"};\n"
        words = f"data::{stored[module.digest][0]}"
        public.append(f"const std::uint32_t* const {name} = detail::{words};\n")
        public.append(f"const std::uint32_t {name}_size = {size};\n")
        sizes = [str(size)]
        if set.is_dxil:
            public.append(f"const std::size_t {name}_byte_size = {module.size};\n")
            sizes.append(str(module.size))
        for n, offset in enumerate(module.function_offsets):
            public.append(f"const std::uint32_t {name}_function_{n}_offset = {offset};\n")
        texts = dict.fromkeys(listing.languages, "nullptr")
        for language, digest in module.texts:
            symbol = f"{name}_{language}"
            if digest not in stored:
                text = load(digest)
                stored[digest] = symbol, len(text)
                elements = array_elements.characters(text)
                data += f"const char {symbol}[{len(text) + 1}] = {{\n".encode(), elements, b"};\n"
            texts[language] = f"data::{stored[digest][0]}"
            public.append(f"const char* const {symbol} = detail::{texts[language]};\n")
            public.append(f"const std::uint32_t {symbol}_size = {stored[digest][1]};\n")
        fields = ", ".join([syntax.string(module.name.path), words, *sizes, *texts.values()])
        records.append(f"extern const Module {name} = {{{fields}}};\n")
    sections = [] if has_tables else [_declarations(part, set.is_dxil), lookup.module_struct(set, listing)]
    if part:
        sections += [
            f"namespace detail::data {{\n{_DATA}}}\n",
            "".join(public),
            f"namespace detail::record {{\n{''.join(records)}}}\n",
        ]
    if has_tables:
        sections.append(lookup.definitions(listing, {name for name, _ in part}))
        includes = f'#include "{set.name}{_HEADER}"\n\n#include <cstring>\n'
    else:
        includes = "#include <cstddef>\n" * set.is_dxil + "#include <cstdint>\n"
    body = syntax.in_namespace(set, "\n".join(sections))
    before, _, after = f"{BANNER}{includes}\n{body}".partition(_DATA)
    return b"".join([before.encode(), *data, after.encode()])
