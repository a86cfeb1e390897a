// An engine written against the C++ of release 8ecb54a.
#include <cstdio>
#include <cstring>

#include "fx_spirv.h"
#include "math_spirv.h"
#include "scene_layout.h"
#include "scene_spirv.h"

// As vulkan.h declares them.
enum DescriptorType { ANY_DESCRIPTOR = 0x7FFFFFFF };
struct SetLayoutBinding {
    uint32_t binding;
    DescriptorType descriptorType;
    uint32_t descriptorCount, stageFlags;
    const void* pImmutableSamplers;
};
struct PushConstantRange { uint32_t stageFlags, offset, size; };
struct SpecializationMapEntry { uint32_t constantID, offset; size_t size; };

using namespace scene::vulkan1_3;

template <class... Values>
void show(const char* what, Values... values) {
    std::printf("%s", what);
    (std::printf(" %lld", static_cast<long long>(values)), ...);
    std::printf("\n");
}

int main() {
    show("words", scene_mesh_vert[0], scene_mesh_vert_size);
    show("text", std::strlen(scene_mesh_vert_glsl) == scene_mesh_vert_glsl_size);
    show("namespace", game::effects::fx_blur_glsl_low_size);
    show("offset", math::vulkan1_3::math_ramp_comp[math::vulkan1_3::math_ramp_comp_function_0_offset] & 0xFFFF);

    namespace axes = variants::scene_lit_frag;
    const Module* foggy = find("scene/lit.frag.FOG-1.LIGHTS-4");
    show(foggy->name, foggy == axes::find(axes::FOG::_1, axes::LIGHTS::_4), foggy->words[0], foggy->size);
    show("absent", !find("none"), !axes::find(axes::FOG::_0, axes::LIGHTS::_4), foggy->glsl != nullptr);
    namespace blur = game::effects::variants::fx_blur_glsl;
    show(blur::find(blur::Variant::high)->name, module_count);
    show(modules[0]->name, 0);

    namespace lit = layout::scene_lit_frag;
    lit::Frame frame{};
    frame.to_clip[3][0] = frame.sun[2] = frame.steps[1].value = 1;
    show("frame", sizeof frame, offsetof(lit::Frame, time), sizeof(lit::Tint));
    namespace albedo = lit::descriptors::albedo;
    show("albedo", albedo::set, albedo::binding, albedo::descriptor_type, albedo::count);
    show("push", lit::push_constants::tint::offset, lit::push_constants::tint::size);
    show("constants", 2 * lit::Specialization{}.EXPOSURE, lit::spec_ids::EXPOSURE);
    show(lit::entry_point, lit::stage, lit::inputs::uv, lit::outputs::colour);
    show("slots", lit::slot_maps::hlsl::frame::cbv, lit::slot_maps::hlsl::frame::space,
         lit::slot_maps::msl::table[0].slot);

    namespace sparks = layout::scene_sparks_comp;
    show("pool", sizeof(sparks::Pool_sparks), sparks::Pool_sparks_offset, sparks::Pool_sparks_stride,
         sparks::workgroup_size[0]);

    using shader_assets::to_vulkan;
    auto bindings = to_vulkan<SetLayoutBinding>(pipelines::lit::set_0, 1024);
    auto ranges = to_vulkan<PushConstantRange>(pipelines::lit::push_ranges);
    auto entries = to_vulkan<SpecializationMapEntry>(lit::specialization_entries);
    show("pipeline", pipelines::lit::set_count, bindings.size(), bindings[1].descriptorType, ranges[0].size,
         entries[0].constantID);
}
