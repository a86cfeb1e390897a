"""The sorted list of a set's modules with their identifiers, from which C++ and Rust print their arrays."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import sha256

from msgspec import Struct, msgpack

from shader_assets.outputs.host import variants
from shader_assets.outputs.host.model import Embedded
from shader_assets.outputs.host.names import Naming, of_modules, refuse_clashes
from shader_assets.project.module_name import ModuleName

NamedArray = tuple[str, Embedded]
"""The identifier of a module's array of words, and that module."""


class Listing(Struct, frozen=True, eq=False):
    """The part of a set's embedded code that an edit to a shader's body leaves alone: names and lookups.

    Its lists are sorted by module path. It compares and hashes by identity, so it is a cheap cache key.
    """

    naming: Naming
    order: list[int]
    """Each module's index in the list that `list_modules` was given."""
    names: list[ModuleName]
    identifiers: list[str]
    shaders: dict[str, tuple[ModuleName, list[int]]]
    """By its identifier, each shader that has variants, with the built ones' indexes in `names`."""
    axes: variants.DeclaredAxes
    is_dxil: bool
    """Whether the modules are DXIL. That can end within a word, so each has a size in bytes too."""
    languages: tuple[str, ...]
    """The languages in which any module has a translation embedded, sorted."""
    digest: str
    """A hash of the modules' names, the symbols that each declares, and the axes."""

    def lookups(self) -> Iterator[tuple[str, variants.Lookup]]:
        """Yields the identifier of each shader that has variants, with the table that finds a variant."""
        declared = dict(self.axes)
        for identifier, (shader, indexes) in self.shaders.items():
            axes = declared.get(shader, ())
            yield identifier, variants.lookup(self.names, indexes, axes, self.naming.of_name)


def list_modules(
    modules: Sequence[Embedded], axes: variants.DeclaredAxes, naming: Naming, is_dxil: bool = False
) -> tuple[Listing, list[NamedArray]]:
    """Returns the listing of a set's modules, and each module with its identifier, sorted by path.

    Raises ShaderError if two modules, or two shaders with variants, would declare the same symbol.
    """
    # Most modules declare only their words and size, and are left out to keep the cache key cheap.
    unusual = {n: module for n, module in enumerate(modules) if module.function_offsets or module.texts}
    listing = _listing(
        tuple([module.name for module in modules]),
        tuple((n, module.suffixes) for n, module in unusual.items()),
        tuple(sorted({language for module in unusual.values() for language, _ in module.texts})),
        axes,
        naming,
        is_dxil,
    )
    return listing, list(zip(listing.identifiers, map(modules.__getitem__, listing.order), strict=True))


@lru_cache(maxsize=32)
def _listing(
    names: tuple[ModuleName, ...],
    unusual: tuple[tuple[int, tuple[str, ...]], ...],
    languages: tuple[str, ...],
    axes: variants.DeclaredAxes,
    naming: Naming,
    is_dxil: bool,
) -> Listing:
    """Returns the listing of the modules with these names. It is cached, so `--watch` makes it only once.

    `unusual` has the index and the `Embedded.suffixes` of each module that declares more than words and size.
    """
    order = sorted(range(len(names)), key=lambda index: names[index].path)
    by_path, suffixes = [names[index] for index in order], dict(unusual)
    identifiers = [naming.of_path(name.path) for name in by_path]
    usual = ("", "_size", "_byte_size") if is_dxil else ("", "_size")
    symbols = [
        [identifier + suffix for suffix in suffixes.get(index, usual)]
        for identifier, index in zip(identifiers, order, strict=True)
    ]
    refuse_clashes(by_path, symbols, naming.language)
    variants_of = variants.by_shader(by_path)
    variants_of |= {shader: [] for shader, _ in axes if shader not in variants_of}
    shaders = dict(zip(of_modules(list(variants_of), naming), variants_of.items(), strict=True))
    digest = sha256(msgpack.encode((by_path, symbols, axes))).hexdigest()
    return Listing(naming, order, by_path, identifiers, shaders, axes, is_dxil, languages, digest)
