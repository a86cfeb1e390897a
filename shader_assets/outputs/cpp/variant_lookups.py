"""Prints the C++ namespace `variants`: each shader's enums, and the functions that find one of its variants.

A shader's `table` is plain data that gives a module's index, so it serves embedded modules and others alike.
"""

from collections.abc import Iterator, Sequence

from shader_assets.outputs.cpp import syntax
from shader_assets.outputs.host.listing import Listing
from shader_assets.outputs.host.variants import Lookup

_SHARED = "::shader_assets::variants_1"
"""The namespace of `_SUPPORT`. Raise its number with any change there: programs mix releases' headers."""
_SUPPORT = """
#ifndef SHADER_ASSETS_VARIANTS_1
#define SHADER_ASSETS_VARIANTS_1
namespace shader_assets::variants_1 {

// The value of an axis at run time: an integer, a bool or a string. It does not copy a string.
class Value {
public:
    Value(bool value) noexcept : Value(value ? "true" : "false") {}
    Value(int value) noexcept : Value(static_cast<long long>(value)) {}
    Value(long value) noexcept : Value(static_cast<long long>(value)) {}
    Value(unsigned value) noexcept { spell(value); }
    Value(unsigned long value) noexcept { spell(value); }
    Value(unsigned long long value) noexcept { spell(value); }
    Value(long long value) noexcept {
        const auto bits = static_cast<unsigned long long>(value);
        spell(value < 0 ? 0 - bits : bits);
        if (value < 0) digits_[sizeof digits_ - ++size_] = '-';
    }
    Value(const char* text) noexcept : text_(text) { while (text && text[size_]) ++size_; }
    Value(const void*) = delete;  // It would count as a bool.
    template <class String, class = typename String::traits_type>
    Value(const String& text) noexcept : text_(text.data()), size_(text.size()) {}

    const char* data() const noexcept { return text_ ? text_ : digits_ + sizeof digits_ - size_; }
    std::size_t size() const noexcept { return size_; }

    int compare(const char* other) const noexcept {
        const char* text = data();
        for (std::size_t n = 0; n < size_; ++n) {
            if (!other[n]) return 1;
            if (text[n] != other[n]) return text[n] - other[n];
        }
        return other[size_] ? -1 : 0;
    }

private:
    void spell(unsigned long long number) noexcept {
        do digits_[sizeof digits_ - ++size_] = static_cast<char>('0' + number % 10); while (number /= 10);
    }
    const char* text_ = nullptr;
    std::size_t size_ = 0;
    char digits_[24] = {};
};

struct Spelling { std::uint32_t axis, position; const char* text; };

// Gives a variant's index among the set's modules, which are sorted by name, or `none` if it is not built.
struct Table {
    const std::uint32_t* sizes;
    const Spelling* spellings;
    const std::uint64_t* keys;  // null if `indexes` has every combination
    const std::uint32_t* indexes;
    std::uint32_t axis_count, spelling_count, index_count, none;

    template <std::size_t N>
    std::uint32_t index(const unsigned (&positions)[N]) const noexcept {
        if (N != axis_count) return none;
        std::uint64_t key = 0;
        for (std::size_t n = 0; n < N; ++n) {
            if (positions[n] >= sizes[n]) return none;
            key = key * sizes[n] + positions[n];
        }
        if (!keys) return indexes[key];
        for (std::uint32_t low = 0, high = index_count; low < high;) {
            const std::uint32_t middle = low + (high - low) / 2;
            if (keys[middle] == key) return indexes[middle];
            if (key < keys[middle]) high = middle; else low = middle + 1;
        }
        return none;
    }

    template <std::size_t N>
    std::uint32_t index_by_values(const Value (&values)[N]) const noexcept {
        unsigned positions[N] = {};
        for (std::uint32_t n = 0; n < N; ++n) positions[n] = position(n, values[n]);
        return index(positions);
    }

    // The number of the enumerator for `value`, or one that no enumerator has.
    unsigned position(std::uint32_t axis, const Value& value) const noexcept {
        for (std::uint32_t low = 0, high = spelling_count; low < high;) {
            const std::uint32_t middle = low + (high - low) / 2;
            const Spelling& row = spellings[middle];
            const int order = axis == row.axis ? value.compare(row.text) : axis < row.axis ? -1 : 1;
            if (order == 0) return row.position;
            if (order < 0) high = middle; else low = middle + 1;
        }
        return ~0u;
    }

    // The value that an enumerator stands for, for messages.
    Value value(std::uint32_t axis, unsigned enumerator) const noexcept {
        for (std::uint32_t n = 0; n < spelling_count; ++n)
            if (spellings[n].axis == axis && spellings[n].position == enumerator) return spellings[n].text;
        return "?";
    }
};

}  // namespace shader_assets::variants_1
#endif
"""


def support(listing: Listing) -> str:
    """Returns the types that `declarations` needs before it, at global scope. It may be empty."""
    return _SUPPORT if listing.shaders else ""


def declarations(
    listing: Listing, result: str, body: str, first: str = "", header_only: bool = False, missing: str = ""
) -> str:
    """Returns each shader's namespace, with its enums, `table`, `find` and `find_by_values`.

    The functions have the type `result`, and return `body` with the module's index in place of `{}`. `first`
    goes before their other parameters. Unless `header_only`, a source file must have the `definitions`.
    For a variant that is not built they call any function `missing`, with the shader and each axis and value.
    """

    def statements(shader: str, lookup: Lookup, index: str, value: str) -> Iterator[str]:
        """Yields the body of one function. `value` gives the `Value` of the axis whose number is `{0}`."""
        if missing:
            name = syntax.string(listing.shaders[shader][0].shader)
            asked = (f"{syntax.string(axis.name)}, {value.format(n)}" for n, axis in enumerate(lookup.axes))
            yield f"    const auto index = {index};"
            yield f"    if (index == table.none) return {missing}({name}, {', '.join(asked)});"
        yield f"    return {body.replace('{}', 'index' if missing else index)};"

    lines = []
    for shader, lookup in listing.lookups():
        axes = list(enumerate(lookup.axes))
        # `enum`, since a parameter may hide an axis of the same name.
        enums = ", ".join(f"enum {axis.name} a{n}" for n, axis in axes)
        values = ", ".join(f"const {_SHARED}::Value& a{n} /* {axis.name} */" for n, axis in axes)
        by_enums = f"table.index({{{', '.join(f'unsigned(a{n})' for n, _ in axes)}}})"
        by_values = f"table.index_by_values({{{', '.join(f'a{n}' for n, _ in axes)}}})"
        lines += [
            "",
            f"namespace variants::{shader} {{",
            *(f"enum class {axis.name} : unsigned {{ {', '.join(axis.values)} }};" for _, axis in axes),
            *(
                _table(lookup, "inline constexpr")
                if header_only
                else [f"extern const {_SHARED}::Table table;"]
            ),
            "// These find nothing for a combination that is not built.",
            f"inline {result} find({first}{enums}) noexcept {{",
            *statements(shader, lookup, by_enums, "table.value({0}, unsigned(a{0}))"),
            "}",
            f"inline {result} find_by_values({first}{values}) noexcept {{",
            *statements(shader, lookup, by_values, "a{0}"),
            "}",
            "}",
        ]
    return "".join(f"{line}\n" for line in lines)


def definitions(listing: Listing) -> Iterator[str]:
    """Yields the lines of a source file that define each shader's `table`."""
    for shader, lookup in listing.lookups():
        yield from (f"namespace variants::{shader} {{", *_table(lookup, "const"), "}", "")


def _table(lookup: Lookup, qualifiers: str) -> Iterator[str]:
    """Yields the lines that define one shader's `table`, and the arrays that it points to."""
    arrays: dict[str, Sequence[object]] = {
        "std::uint32_t sizes": [len(axis.values) for axis in lookup.axes],
        f"{_SHARED}::Spelling spellings": [
            f"{{{axis}, {position}, {syntax.string(text)}}}" for axis, text, position in lookup.spellings
        ],
        "std::uint64_t keys": lookup.keys,
        "std::uint32_t indexes": lookup.indexes,
    }
    yield "namespace table_data {"
    for declaration, items in arrays.items():
        if items:
            yield from (f"{qualifiers} {declaration}[] = {{", *lookup.rows(items, "    "), "};")
    yield "}"
    keys = "table_data::keys" if lookup.keys else "nullptr"
    counts = f"{len(lookup.axes)}, {len(lookup.spellings)}, {len(lookup.indexes)}, {lookup.none}"
    yield f"{qualifiers} {_SHARED}::Table table = {{"
    yield f"    table_data::sizes, table_data::spellings, {keys}, table_data::indexes, {counts}}};"
