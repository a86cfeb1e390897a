"""Prints a set's modules and layouts as one Rust file, `<set>.rs`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from shader_assets.kinds import BANNER, RUST
from shader_assets.outputs.host import array_elements, declarations
from shader_assets.outputs.host.listing import Listing, NamedArray, list_modules
from shader_assets.outputs.host.model import Embedded, Generated, Load, ReflectedSet, SetName
from shader_assets.outputs.host.variants import DeclaredAxes
from shader_assets.outputs.rust import layout, variant_lookups
from shader_assets.outputs.rust.syntax import ALLOW, NAMING, string
from shader_assets.spirv.target import TARGETS

_FIND = """\
pub fn find(name: &str) -> Option<&'static Module> {
    modules.binary_search_by(|module| module.name.cmp(name)).ok().map(|index| &modules[index])
}
"""


def file(
    set: SetName,
    embedded: Sequence[Embedded],
    layouts: Callable[[], bytes],
    load: Load,
    axes: DeclaredAxes = (),
) -> Generated:
    """Returns the set's unrendered Rust file, with the words of `embedded` and the text that `layouts` gives.

    Raises ShaderError if two modules get one identifier.
    """
    listing, arrays = list_modules(embedded, axes, NAMING, set.is_dxil)
    last_part = layouts()
    inputs = (listing.digest, [(m.digest, m.function_offsets, m.texts) for _, m in arrays], last_part)
    return Generated(
        set.name + RUST.suffixes[0], inputs, partial(_render, set, listing, arrays, last_part, load)
    )


def layouts(reflected: ReflectedSet) -> bytes:
    """Returns the last part of a set's Rust file: its structs and tables.

    Raises ShaderError if two modules or pipelines get one identifier.
    """
    declarations.check_names(reflected, NAMING)
    return "\n".join([*layout.lines(reflected), ""]).encode()


def _render(
    set: SetName, listing: Listing, arrays: Sequence[NamedArray], last_part: bytes, load: Load
) -> bytes:
    """Returns the text of the set's Rust file: arrays, lookups, and then the layouts in `last_part`."""
    result, body = "Option<&'static super::super::Module>", "super::super::modules.get({}?)"
    by_variant = variant_lookups.lines(listing, result, body)
    lookups = ["", *_lookup_by_name(set, arrays, listing.languages), *by_variant, "", ""]
    return b"".join(
        [f"{BANNER}\n".encode(), *_arrays(set, arrays, load), "\n".join(lookups).encode(), last_part]
    )


def _arrays(set: SetName, arrays: Sequence[NamedArray], load: Load) -> Iterator[bytes]:
    """Yields the text of the Rust items for each module: its words, size, function offsets and translations.

    Equal data is stored once, and the later names refer to the first.
    """
    stored: dict[str, str] = {}
    for name, module in arrays:
        size = -(-module.size // 4)
        if (first := stored.setdefault(module.digest, name)) == name:
            yield f"{ALLOW}\npub static {name}: [u32; {size}] = [\n".encode()
            yield from (array_elements.stored_words(module.digest, load), b"];\n")
        else:
            yield _item(f"pub use self::{first} as {name};")
        yield _item(f"pub const {name}_size: usize = {size};")
        if set.is_dxil:
            yield _item(f"pub const {name}_byte_size: usize = {module.size};")
        for n, offset in enumerate(module.function_offsets):
            yield _item(f"pub const {name}_function_{n}_offset: usize = {offset};")
        for language, digest in module.texts:
            symbol = f"{name}_{language}"
            first = stored.setdefault(digest, symbol)
            text = string(load(digest).decode(errors="replace")) if first == symbol else first
            yield _item(f"pub static {symbol}: &str = {text};")


def _item(line: str) -> bytes:
    """Returns a Rust item of one line, after the attribute that silences lints for it."""
    return f"{ALLOW}\n{line}\n".encode()


def _lookup_by_name(set: SetName, arrays: Sequence[NamedArray], languages: Sequence[str]) -> Iterator[str]:
    """Yields the Rust lines for the struct `Module`, the sorted table of all modules, and `find`.

    `languages` are those of the embedded translations, each of which is a field of `Module`.
    """
    yield from (ALLOW, "#[derive(Clone, Copy, Debug)]", "pub struct Module {")
    yield from ("    pub name: &'static str,", "    pub words: &'static [u32],")
    if set.is_dxil:
        yield "    pub byte_size: usize,"
    yield from (f"    pub {language}: Option<&'static str>," for language in languages)
    yield from ("}", "", "/// Every module, sorted by name.", ALLOW)
    yield f"pub static modules: [Module; {len(arrays)}] = ["
    for name, module in arrays:
        texts = dict.fromkeys(languages, "None") | {key: f"Some({name}_{key})" for key, _ in module.texts}
        fields = {"name": string(module.name.path), "words": f"&{name}"} | texts
        if set.is_dxil:
            fields["byte_size"] = str(module.size)
        yield f"    Module {{ {', '.join(f'{key}: {value}' for key, value in fields.items())} }},"
    suffix = TARGETS[set.target].suffix
    yield from ("];", "", f"/// The module with this path in the set, without `{suffix}`.", ALLOW, _FIND)
