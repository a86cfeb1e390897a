"""Prints the Rust module `variants`: each shader's enums, and the functions that find one of its variants.

A shader's `table` is plain data that gives a module's index, so it serves embedded modules and others alike.
"""

from collections.abc import Iterator, Sequence

from shader_assets.outputs.host.listing import Listing
from shader_assets.outputs.rust.syntax import ALLOW, string

_SUPPORT = """\
    pub mod shader_assets {
        use ::core::{cmp::Ordering, fmt};
        /// Gives a variant's index among the set's modules, which are sorted by name, if it is built.
        pub struct Table {
            pub(super) sizes: &'static [u32],
            /// An axis, a text, and the number of the enumerator that it stands for.
            pub(super) spellings: &'static [(usize, &'static str, u32)],
            /// Empty if `indexes` has every combination.
            pub(super) keys: &'static [u64],
            pub(super) indexes: &'static [u32],
            pub(super) none: u32,
        }
        impl Table {
            pub fn index<const N: usize>(&self, positions: [u32; N]) -> Option<usize> {
                if N != self.sizes.len() { return None; }
                let mut key = 0;
                for (&position, &size) in positions.iter().zip(self.sizes) {
                    if position >= size { return None; }
                    key = key * u64::from(size) + u64::from(position);
                }
                let keys = self.keys;
                let row = if keys.is_empty() { key as usize } else { keys.binary_search(&key).ok()? };
                Some(self.indexes[row]).filter(|&index| index != self.none).map(|index| index as usize)
            }
            pub fn index_by_values<const N: usize>(&self, values: [&dyn fmt::Display; N]) -> Option<usize> {
                let mut positions = [0; N];
                for (axis, &value) in values.iter().enumerate() {
                    let found = self.spellings.binary_search_by(|row| {
                        row.0.cmp(&axis).then_with(|| compare(row.1, value))
                    });
                    positions[axis] = self.spellings[found.ok()?].2;
                }
                self.index(positions)
            }
        }
        /// Compares `text` with what `value` prints, and allocates nothing.
        fn compare(text: &str, value: &dyn fmt::Display) -> Ordering {
            struct Rest<'a>(&'a [u8], Ordering);
            impl fmt::Write for Rest<'_> {
                fn write_str(&mut self, part: &str) -> fmt::Result {
                    let (head, tail) = self.0.split_at(part.len().min(self.0.len()));
                    *self = Rest(tail, self.1.then(head.cmp(part.as_bytes())));
                    Ok(())
                }
            }
            let mut rest = Rest(text.as_bytes(), Ordering::Equal);
            let printed = fmt::write(&mut rest, format_args!("{}", value)).is_ok();
            rest.1.then(if printed && rest.0.is_empty() { Ordering::Equal } else { Ordering::Greater })
        }
    }"""


def lines(listing: Listing, result: str, body: str, first: str = "") -> Iterator[str]:
    """Yields the module `variants`, with each shader's enums, `table`, `find` and `find_by_values`.

    The functions have the type `result`, and return `body` with the module's index, an `Option<usize>`, in
    place of `{}`. `first` goes before their other parameters.
    """
    yield from (ALLOW, "pub mod variants {")
    if listing.shaders:
        yield _SUPPORT
    for shader, lookup in listing.lookups():
        axes = list(enumerate(lookup.axes))
        yield f"    pub mod {shader} {{"
        for axis in lookup.axes:
            yield "        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]"
            yield f"        pub enum {axis.name} {{ {', '.join(axis.values)} }}"
        arrays: dict[str, Sequence[object]] = {
            "sizes": [len(axis.values) for axis in lookup.axes],
            "spellings": [
                f"({axis}, {string(text)}, {position})" for axis, text, position in lookup.spellings
            ],
            "keys": lookup.keys,
            "indexes": lookup.indexes,
        }
        yield "        pub static table: super::shader_assets::Table = super::shader_assets::Table {"
        for name, items in arrays.items():
            yield from (f"            {name}: &[", *lookup.rows(items, " " * 16), "            ],")
        yield from (f"            none: {lookup.none},", "        };")
        enums = ", ".join(f"a{n}: {axis.name}" for n, axis in axes)
        values = ", ".join(f"a{n}: impl ::core::fmt::Display" for n, _ in axes)
        by_enums = f"table.index([{', '.join(f'a{n} as u32' for n, _ in axes)}])"
        by_values = f"table.index_by_values([{', '.join(f'&a{n}' for n, _ in axes)}])"
        yield "        /// Finds nothing for a combination that is not built."
        yield f"        pub fn find({first}{enums}) -> {result} {{"
        yield from (f"            {body.replace('{}', by_enums)}", "        }")
        yield "        /// The same from integers, bools or strings, in the same order."
        yield f"        pub fn find_by_values({first}{values}) -> {result} {{"
        yield from (f"            {body.replace('{}', by_values)}", "        }", "    }")
    yield "}"
