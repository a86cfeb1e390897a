"""The traits and functions in each set's generated Rust module `shader_assets`, beside the row types."""

from shader_assets.outputs.rust.syntax import type_path
from shader_assets.project.model import HostType
from shader_assets.spirv.type_names import parse_type

LAYOUT_ID = """\
/// Stands for all that this file tells a host. `build --watch --host` looks for it in the program.
{allow}
pub const layout_id: &str = {text};
const _: () = {{ #[used] static KEPT: &str = layout_id; }};"""
"""Declares a set's `layout_id`, and keeps it in the program even if nothing uses it."""

FIND_BINDING = """\
    /// None unless exactly one row has the name.
    pub fn find_binding<'a>(rows: &'a [{row}], name: &str) -> Option<&'a {row}> {{
        let mut found = rows.iter().filter(|row| row.name == name);
        found.next().filter(|_| found.next().is_none())
    }}"""

BYTES = """\
    /// A value that can be copied into the memory that a shader reads.
    pub trait Bytes {
        /// Fills the first `size_of_val(self)` bytes of `out`. Panics if there are fewer.
        fn write_bytes(&self, out: &mut [u8]);
    }
    pub(super) fn to_bytes<const N: usize>(value: &impl Bytes) -> [u8; N] {
        let mut out = [0; N];
        value.write_bytes(&mut out);
        out
    }
    impl<T: Bytes> Bytes for [T] {
        fn write_bytes(&self, out: &mut [u8]) {
            for (n, each) in self.iter().enumerate() {
                each.write_bytes(&mut out[n * ::core::mem::size_of::<T>()..]);
            }
        }
    }
    impl<T: Bytes, const N: usize> Bytes for [T; N] {
        fn write_bytes(&self, out: &mut [u8]) { self[..].write_bytes(out) }
    }
    macro_rules! numbers {
        ($($number:ty)*) => {$(
            impl Bytes for $number {
                fn write_bytes(&self, out: &mut [u8]) {
                    out[..::core::mem::size_of::<Self>()].copy_from_slice(&self.to_ne_bytes())
                }
            }
        )*};
    }
    numbers!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);"""


def for_host_type(type: HostType) -> str:
    """Returns the Rust that asserts a host type's size and alignment, and implements `Bytes` for it.

    Safe code reaches the type's numbers only through its own methods, `to_array` or `to_cols_array_2d`.
    """
    name, shape = type_path(type.name), parse_type(type.shape)
    vector = f"[{shape.scalar[0]}{shape.bits}; {shape.rows}]"
    numbers = "self.to_cols_array_2d()" if shape.columns > 1 else "[self.to_array()]"
    return f"""\
    const _: () = assert!(::core::mem::size_of::<{name}>() == {type.size});
    const _: () = assert!(::core::mem::align_of::<{name}>() <= {type.alignment});
    impl Bytes for {name} {{
        fn write_bytes(&self, out: &mut [u8]) {{
            let vectors: [{vector}; {shape.columns}] = {numbers};
            out[..{type.size}].fill(0);
            for (n, each) in vectors.iter().enumerate() {{
                each.write_bytes(&mut out[n * {type.size // shape.columns}..]);
            }}
        }}
    }}"""
