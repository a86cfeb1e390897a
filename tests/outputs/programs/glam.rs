// Stands in for the glam crate: the sizes and alignments of some of its types, and the methods that generated code calls.
macro_rules! vector {
    ($name:ident, $scalar:ty, $count:literal, $align:literal) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name([$scalar; $count]);
        impl $name {
            pub const ZERO: Self = Self([0 as $scalar; $count]);
            pub fn from_array(numbers: [$scalar; $count]) -> Self { Self(numbers) }
            pub fn to_array(&self) -> [$scalar; $count] { self.0 }
        }
    };
}
macro_rules! matrix {
    ($name:ident, $column:ident, $count:literal, $align:literal) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name([$column; $count]);
        impl $name {
            pub const ZERO: Self = Self([$column::ZERO; $count]);
            pub fn from_cols_array_2d(columns: &[[f32; $count]; $count]) -> Self { Self(columns.map($column)) }
            pub fn to_cols_array_2d(&self) -> [[f32; $count]; $count] { self.0.map(|column| column.0) }
        }
    };
}
vector!(Vec2, f32, 2, 4);
vector!(Vec3, f32, 3, 4);
vector!(Vec3A, f32, 3, 16);
vector!(Vec4, f32, 4, 16);
vector!(IVec2, i32, 2, 4);
vector!(IVec3, i32, 3, 4);
vector!(IVec4, i32, 4, 4);
vector!(UVec2, u32, 2, 4);
vector!(UVec3, u32, 3, 4);
vector!(UVec4, u32, 4, 4);
matrix!(Mat2, Vec2, 2, 16);
matrix!(Mat3, Vec3, 3, 4);
matrix!(Mat3A, Vec3A, 3, 16);
matrix!(Mat4, Vec4, 4, 16);
