"""The fixed C++ text in every layout header's namespace `shader_assets`."""

LAYOUT_ID = """\
// Stands for all that this header tells a host. `build --watch --host` looks for it in the program.
inline constexpr const char* layout_id = {text};
#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattributes"
namespace detail {{ __attribute__((used, retain)) static const char* const kept_layout_id = layout_id; }}
#pragma GCC diagnostic pop
#endif
"""
"""Declares a set's `layout_id`, and keeps it in the program even if nothing uses it.

Each source file keeps its own, so a stale object file shows. A compiler that lacks `retain` only warns of it.
"""

NAMESPACE = """\
#ifndef SHADER_ASSETS_TYPES_{version}
#define SHADER_ASSETS_TYPES_{version}
// If one of these names is ambiguous, another header is from another release: generate them all again.
namespace shader_assets {{ inline namespace version_{version} {{

{body}
}} }}  // namespace shader_assets
#endif
"""
"""A template for the guarded namespace. `body` is the row types and functions, and `version` its hash."""

_FIND_BINDING = """\
// Null unless exactly one row has the name.
template <std::size_t N>
constexpr const NamedBinding* find_binding(const std::array<NamedBinding, N>& rows, std::string_view name) {
    const NamedBinding* found = nullptr;
    std::size_t count = 0;
    for (const auto& row : rows) {
        if (name == row.name) {
            found = &row;
            ++count;
        }
    }
    return count == 1 ? found : nullptr;
}
"""

FOR_VULKAN = (
    """\
// to_vulkan<VkDescriptorSetLayoutBinding>(table) and its like copy a table into Vulkan's own structs,
// so that this header need not include vulkan.h.
template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(const std::array<SpecializationMapEntry, N>& rows) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) result[n++] = Vk{row.id, row.offset, row.size};
    return result;
}

template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(const std::array<PushConstantRange, N>& rows) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) result[n++] = Vk{row.stage_flags, row.offset, row.size};
    return result;
}

template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(
    const std::array<DescriptorSetLayoutBinding, N>& rows, std::uint32_t unbounded_count = 0) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) {
        const auto type = static_cast<decltype(Vk::descriptorType)>(row.descriptor_type);
        const auto count = row.unbounded ? unbounded_count : row.count;
        result[n++] = Vk{row.binding, type, count, row.stage_flags, nullptr};
    }
    return result;
}

template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(
    const std::array<DescriptorPoolSize, N>& rows, std::uint32_t unbounded_count = 0,
    std::uint32_t copies = 1) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) {
        const auto type = static_cast<decltype(Vk::type)>(row.descriptor_type);
        result[n++] = Vk{type, (row.count + row.unbounded_arrays * unbounded_count) * copies};
    }
    return result;
}

// A table of bindings or pool sizes with an unbounded array, whose length only the host knows.
template <class Row, std::size_t N>
struct WithUnboundedArray : std::array<Row, N> {};

template <class Vk, class Row, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(const WithUnboundedArray<Row, N>&) {
    static_assert(N == 0, "this table has an unbounded array: pass to_vulkan its count");
    return {};
}

template <class Vk, std::size_t N>
constexpr std::array<Vk, N> to_vulkan(const std::array<VertexAttribute, N>& rows, std::uint32_t binding = 0) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows)
        result[n++] = Vk{row.location, binding, static_cast<decltype(Vk::format)>(row.format), row.offset};
    return result;
}

// Gives VkPipelineShaderStageCreateInfo, with the VkShaderModule that `module_of(row)` returns.
template <class Vk, std::size_t N, class ModuleOf>
constexpr std::array<Vk, N> to_vulkan(const std::array<PipelineStage, N>& rows, ModuleOf&& module_of) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) {
        Vk& info = result[n++];
        info.sType = static_cast<decltype(Vk::sType)>(18);
        info.stage = static_cast<decltype(Vk::stage)>(row.stage);
        info.module = module_of(row);
        info.pName = row.entry_point;
    }
    return result;
}

// Gives VkDescriptorSetLayoutCreateInfo. They point into `bindings`, which is shared_sets::bindings as
// Vulkan's structs.
template <class Vk, std::size_t N, class Bindings>
constexpr std::array<Vk, N> to_vulkan(const std::array<SharedSetLayout, N>& rows, Bindings& bindings) {
    std::array<Vk, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) {
        Vk& info = result[n++];
        info.sType = static_cast<decltype(Vk::sType)>(32);
        info.bindingCount = row.binding_count;
        info.pBindings = bindings.data() + row.first_binding;
    }
    return result;
}

"""
    + _FIND_BINDING
    + """
// Each Feature is a function object that picks one member, from those of Vulkan's structs that have it.
template <class... Feature>
struct DeviceFeatures {
    template <class... Structs>
    static constexpr void enable([[maybe_unused]] Structs&... structs) {
        (each<Feature>([](auto& member) { member = 1; }, structs...), ...);
    }

    template <class... Structs>
    static constexpr const char* missing([[maybe_unused]] const Structs&... structs) {
        const char* name = nullptr;
        (each<Feature>([&name](auto on) { if (!on && !name) name = Feature::name; }, structs...), ...);
        return name;
    }

private:
    template <class One, class Visit, class... Structs>
    static constexpr void each(Visit visit, Structs&... structs) {
        static_assert((std::is_invocable_v<One, Structs&> || ...), "no struct given has this feature");
        (in<One>(visit, structs), ...);
    }

    template <class One, class Visit, class Struct>
    static constexpr void in([[maybe_unused]] Visit visit, [[maybe_unused]] Struct& features) {
        if constexpr (std::is_invocable_v<One, Struct&>) visit(One{}(features));
    }
};
"""
)

FOR_DIRECT3D = """\
// to_d3d12<D3D12_INPUT_ELEMENT_DESC>(attributes) copies a table into Direct3D's own structs, so that
// this header need not include d3d12.h. `slot` is that of the vertex buffer.
template <class Desc, std::size_t N>
constexpr std::array<Desc, N> to_d3d12(const std::array<InputElement, N>& rows, std::uint32_t slot = 0) {
    std::array<Desc, N> result{};
    std::size_t n = 0;
    for (const auto& row : rows) {
        const auto format = static_cast<decltype(Desc::Format)>(row.format);
        result[n++] = Desc{row.semantic_name, row.semantic_index, format, slot, row.offset, {}, 0};
    }
    return result;
}

// Gives a D3D12_DESCRIPTOR_RANGE or D3D12_DESCRIPTOR_RANGE1. A `table_offset` of -1 means "append".
template <class Range>
constexpr Range to_d3d12(const RegisterBinding& row) {
    Range range{};
    range.RangeType = static_cast<decltype(Range::RangeType)>(row.range_type);
    range.NumDescriptors = row.count;
    range.BaseShaderRegister = row.shader_register;
    range.RegisterSpace = row.register_space;
    range.OffsetInDescriptorsFromTableStart = static_cast<std::uint32_t>(row.table_offset);
    return range;
}

""" + _FIND_BINDING.replace("NamedBinding", "RegisterBinding")
