"""A set's modules and layouts for Rust: `<set>.rs`."""

from collections.abc import Iterator, Sequence
from functools import partial

from shader_assets.kinds import BANNER, RUST
from shader_assets.outputs.host import array_elements, declarations, variants
from shader_assets.outputs.host.model import Embedded, Generated, Load, Reflected, SetName
from shader_assets.outputs.host.names import Names, of_arrays, of_modules
from shader_assets.outputs.rust import layout
from shader_assets.outputs.rust.syntax import ALLOW, array_name, spell, string
from shader_assets.project.model import HostTypes
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.values import Linked

_FIND = """\
pub fn find(name: &str) -> Option<&'static Module> {
    modules.binary_search_by(|module| module.name.cmp(name)).ok().map(|index| &modules[index])
}
"""


def file(
    set: SetName,
    embedded: Sequence[Embedded],
    reflected: Sequence[Reflected],
    pipelines: Sequence[Linked],
    host_types: HostTypes,
    load: Load,
) -> Generated:
    modules = sorted(embedded, key=lambda module: module.name.path)
    named = list(zip(of_arrays(modules, array_name, "Rust"), modules, strict=True))
    shaders = variants.shaders(module.name for module in modules)
    lookups = list(zip(of_modules(list(shaders), array_name, "Rust"), shaders.values(), strict=True))
    declarations.check(reflected, pipelines, array_name, "Rust")
    inputs = set, named, lookups, reflected, pipelines, host_types
    return Generated(set.name + RUST.suffixes[0], inputs, partial(_render, *inputs, load))


def _render(
    set: SetName,
    named: Sequence[tuple[Names, Embedded]],
    lookups: Sequence[tuple[Names, list[int]]],
    reflected: Sequence[Reflected],
    pipelines: Sequence[Linked],
    host_types: HostTypes,
    load: Load,
) -> bytes:
    lines = [
        BANNER,
        *(f"{ALLOW}\n{item}" for item in _arrays(named, load)),
        "",
        *_lookup_by_name(named),
        *_lookups_by_variant([module.name for _, module in named], lookups),
        "",
        *layout.lines(set, reflected, pipelines, host_types),
        "",
    ]
    return "\n".join(lines).encode()


def _arrays(named: Sequence[tuple[Names, Embedded]], load: Load) -> Iterator[str]:
    stored: dict[str, str] = {}
    for name, module in ((name, module) for own, module in named for name in own):
        size = module.size // 4
        if (first := stored.setdefault(module.digest, name)) == name:
            yield f"pub static {name}: [u32; {size}] = [\n{array_elements.words(load(module.digest))}];"
        else:
            yield f"pub use self::{first} as {name};"
        yield f"pub const {name}_size: usize = {size};"
        for n, offset in enumerate(module.function_offsets):
            yield f"pub const {name}_function_{n}_offset: usize = {offset};"
        for language, digest in module.texts:
            symbol = f"{name}_{language}"
            first = stored.setdefault(digest, symbol)
            text = string(load(digest).decode(errors="replace")) if first == symbol else first
            yield f"pub static {symbol}: &str = {text};"


def _lookup_by_name(named: Sequence[tuple[Names, Embedded]]) -> Iterator[str]:
    languages = sorted({language for _, module in named for language, _ in module.texts})
    yield from (ALLOW, "#[derive(Clone, Copy, Debug)]", "pub struct Module {")
    yield from ("    pub name: &'static str,", "    pub words: &'static [u32],")
    yield from (f"    pub {language}: Option<&'static str>," for language in languages)
    yield from ("}", "", "/// Every module, sorted by name.", ALLOW)
    yield f"pub static modules: [Module; {len(named)}] = ["
    for (name, *_), module in named:
        texts = dict.fromkeys(languages, "None") | {key: f"Some({name}_{key})" for key, _ in module.texts}
        fields = {"name": string(module.name.path), "words": f"&{name}"} | texts
        yield f"    Module {{ {', '.join(f'{key}: {value}' for key, value in fields.items())} }},"
    yield from ("];", "", "/// The module with this path in the set, without `.spv`.", ALLOW, _FIND)


def _lookups_by_variant(
    names: Sequence[ModuleName], shaders: Sequence[tuple[Names, list[int]]]
) -> Iterator[str]:
    yield from (ALLOW, "pub mod variants {")
    for (shader, *aliases), indexes in shaders:
        lookup = variants.lookup(names, indexes, spell)
        yield f"    pub mod {shader} {{"
        for axis in lookup.axes:
            yield "        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]"
            yield f"        pub enum {axis.name} {{ {', '.join(axis.values)} }}"
        parameters = ", ".join(f"a{n}: {axis.name}" for n, axis in enumerate(lookup.axes))
        place = lookup.index([f"a{n} as usize" for n in range(len(lookup.axes))])
        yield "        /// None for a combination that is not built."
        yield f"        pub fn find({parameters}) -> Option<&'static super::super::Module> {{"
        yield f"            static table: [u32; {len(lookup.table)}] = ["
        yield from (f"                {row}" for row in lookup.rows())
        yield "            ];"
        yield f"            super::super::modules.get(table[{place}] as usize)"
        yield from ("        }", "    }")
        yield from (f"    pub use self::{shader} as {alias};" for alias in aliases)
    yield "}"
