"""A set's modules as C++ arrays: `<set>_spirv.h` and its source files.

NAME is a constant pointer and not the array itself. That lets equal modules share one array with no
trace in the header, so that no edit to a function body recompiles the code that includes it.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from hashlib import sha256
from zlib import crc32

from msgspec import Struct, msgpack

from shader_assets.errors import ConfigError
from shader_assets.kinds import BANNER, CPP, PART
from shader_assets.outputs.cpp import lookup, syntax
from shader_assets.outputs.host import array_elements, variants
from shader_assets.outputs.host.model import Embedded, Generated, Load, SetName
from shader_assets.outputs.host.names import Names, escape, identifier, of_arrays, of_modules
from shader_assets.project.module_name import ModuleName

_HEADER, _SOURCE = CPP.suffixes
_MODULES_IN_ONE_FILE = 128
_MODULES_A_FILE = 64
_KEPT_TOGETHER = 32
"""Up to this many modules of one source share a file, since one edit changes them all."""

_OWN_NAMES = frozenset(
    {"Module", "find", "modules", "module_count", "variants", "layout", "pipelines", "detail"}
) | {"types", "shared_sets", "device_needs"}

Named = tuple[Names, Embedded]


def array_name(path: str) -> str:
    """The identifier of a module's words (NAME, in the header), from its path within its set."""
    name = identifier(path)
    # Many a NAME starts like a compiler's macro, as `__frag` does for `é.frag`. Few also end like one.
    return syntax.spell(name) if name.endswith("__") else escape(escape(name, syntax.reserved()), _OWN_NAMES)


def source_names(set_name: str, module_count: int, file_count: int | None = None) -> list[str]:
    """The source files of a set. If there are several, the first holds only the lookup tables."""
    if file_count is None:
        needed = -(-module_count // _MODULES_A_FILE)
        file_count = 1 if module_count <= _MODULES_IN_ONE_FILE else 1 + (1 << (needed - 1).bit_length())
    if file_count < 1:
        raise ConfigError(f"set {set_name} needs at least 1 C++ source file, not {file_count}")
    return [set_name + _SOURCE, *(set_name + PART.format(n) + _SOURCE for n in range(1, file_count))]


class _Roll(Struct, frozen=True):
    """What follows from the names of a set's modules alone. Its lists are in the order of their paths."""

    order: list[int]
    identifiers: list[Names]
    hashes: list[int]
    listing: lookup.Listing
    languages: list[str]
    digest: str


@lru_cache(maxsize=32)
def _roll(names: tuple[ModuleName, ...], extras: tuple[tuple[int, int, tuple[str, ...]], ...]) -> _Roll:
    """An edit leaves it alone. `extras` has a module's index, its count of offsets and its languages."""
    modules = [Embedded(name, "", 0) for name in names]
    for index, offsets, languages in extras:
        modules[index] = Embedded(
            names[index], "", 0, (0,) * offsets, tuple((each, "") for each in languages)
        )
    order = sorted(range(len(names)), key=lambda index: names[index].path)
    by_path = [modules[index] for index in order]
    identifiers, in_order = of_arrays(by_path, array_name, "C++"), [module.name for module in by_path]
    shaders, siblings = variants.shaders(in_order), Counter(name.source for name in names)
    lookups = dict(zip(of_modules(list(shaders), array_name, "C++"), shaders.values(), strict=True))
    return _Roll(
        order,
        identifiers,
        [_hash(name, siblings[name.source]) for name in in_order],
        lookup.Listing([own[0] for own in identifiers], in_order, lookups),
        sorted({language for _, _, languages in extras for language in languages}),
        sha256(msgpack.encode(by_path)).hexdigest(),
    )


def files(
    set: SetName, modules: Sequence[Embedded], load: Load, file_count: int | None = None
) -> list[Generated]:
    """The header, then the files of `source_names`."""
    syntax.namespace(set)
    extras = [
        (index, len(module.function_offsets), tuple(language for language, _ in module.texts))
        for index, module in enumerate(modules)
        if module.function_offsets or module.texts
    ]
    roll = _roll(tuple([module.name for module in modules]), tuple(extras))
    named = list(zip(roll.identifiers, map(modules.__getitem__, roll.order), strict=True))
    sources = source_names(set.name, len(modules), file_count)
    parts = _split(named, roll.hashes, max(len(sources) - 1, 1))
    if len(sources) > 1:
        parts.insert(0, [])
    header = partial(_header, set, named, roll.languages, roll.listing)
    generated = [Generated(set.name + _HEADER, (set, roll.digest), header)]
    for file, part in zip(sources, parts, strict=True):
        tables = roll.listing if file == sources[0] else None
        inputs = (set, roll.languages, part, tables and roll.digest)
        generated.append(Generated(file, inputs, partial(_source, set, part, roll.languages, tables, load)))
    return generated


def _split(named: Sequence[Named], hashes: Sequence[int], count: int) -> list[list[Named]]:
    """Shares the modules out. Equal modules go where the first of them belongs.

    So a module that joins or leaves a group of equals changes the groups' files and its own, however
    many members they have.
    """
    parts: list[list[Named]] = [[] for _ in range(count)]
    homes: dict[str, int] = {}
    for pair, own in zip(named, hashes, strict=True):
        parts[homes.setdefault(pair[1].digest, own) % count].append(pair)
    return parts


def _hash(name: ModuleName, siblings: int) -> int:
    checksum = crc32((name.source if siblings <= _KEPT_TOGETHER else name.path).encode())
    # A CRC is linear, so names that differ in a few digits would leave some files empty without mixing.
    return checksum * 0x9E3779B97F4A7C15 >> 40


def _header(set: SetName, named: Sequence[Named], languages: Sequence[str], listing: lookup.Listing) -> bytes:
    lines = ["// NAME points to a module's words, and NAME_size counts them.\n"]
    for name, module in ((name, module) for own, module in named for name in own):
        lines.append(f"extern const std::uint32_t* const {name};\nextern const std::uint32_t {name}_size;\n")
        for n in range(len(module.function_offsets)):
            lines.append(f"extern const std::uint32_t {name}_function_{n}_offset;\n")
        for language, _ in module.texts:
            lines.append(f"extern const char* const {name}_{language};\n")
            lines.append(f"extern const std::uint32_t {name}_{language}_size;\n")
    body = "".join(lines) + "\n" + lookup.declarations(listing, languages)
    return syntax.header(set, "SPIRV", "#include <cstddef>\n#include <cstdint>\n", body)


def _source(
    set: SetName,
    part: Sequence[Named],
    languages: Sequence[str],
    tables: lookup.Listing | None,
    load: Load,
) -> bytes:
    stored: dict[str, tuple[str, int]] = {}
    data, public, records = [], [], []
    for name, first, module in ((name, own[0], module) for own, module in part for name in own):
        size = module.size // 4
        if module.digest not in stored:
            stored[module.digest] = name, size
            data.append(
                f"const std::uint32_t {name}[{size}] = {{\n{array_elements.words(load(module.digest))}}};\n"
            )
        words = f"data::{stored[module.digest][0]}"
        public.append(f"const std::uint32_t* const {name} = detail::{words};\n")
        public.append(f"const std::uint32_t {name}_size = {size};\n")
        for n, offset in enumerate(module.function_offsets):
            public.append(f"const std::uint32_t {name}_function_{n}_offset = {offset};\n")
        texts = dict.fromkeys(languages, "nullptr")
        for language, digest in module.texts:
            symbol = f"{name}_{language}"
            if digest not in stored:
                text = load(digest)
                stored[digest] = symbol, len(text)
                data.append(
                    f"const char {symbol}[{len(text) + 1}] = {{\n{array_elements.characters(text)}}};\n"
                )
            texts[language] = f"data::{stored[digest][0]}"
            public.append(f"const char* const {symbol} = detail::{texts[language]};\n")
            public.append(f"const std::uint32_t {symbol}_size = {stored[digest][1]};\n")
        fields = ", ".join([syntax.string(module.name.path), words, str(size), *texts.values()])
        if name == first:
            records.append(f"extern const Module {name} = {{{fields}}};\n")
    sections = []
    if part:
        sections += [
            f"namespace detail::data {{\n{''.join(data)}}}\n",
            "".join(public),
            f"namespace detail::record {{\n{''.join(records)}}}\n",
        ]
    if tables:
        sections.append(lookup.definitions(tables, {own[0] for own, _ in part}))
    includes = f'#include "{set.name}{_HEADER}"\n' + ("\n#include <cstring>\n" if tables else "")
    body = syntax.in_namespace(set, "\n".join(sections))
    return f"{BANNER}{includes}\n{body}".encode()
