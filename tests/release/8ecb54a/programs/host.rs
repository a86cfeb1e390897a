// An engine written against the Rust of release 8ecb54a.
mod scene {
    include!(concat!(env!("OUT_DIR"), "/vulkan1.3/scene.rs"));
}

use scene::layout::{scene_lit_frag as lit, scene_sparks_comp as sparks};
use scene::variants::scene_lit_frag as axes;
use std::mem::{offset_of, size_of};

fn main() {
    println!("words {} {}", scene::scene_mesh_vert[0], scene::scene_mesh_vert_size);
    let foggy = scene::find("scene/lit.frag.FOG-1.LIGHTS-4").unwrap();
    let by_axes = axes::find(axes::FOG::_1, axes::LIGHTS::_4).unwrap();
    println!("{} {} {}", foggy.name, foggy.words == by_axes.words, foggy.words.len());
    println!("absent {} {}", scene::find("none").is_none(), axes::find(axes::FOG::_0, axes::LIGHTS::_4).is_none());
    println!("{} {}", scene::modules[0].name, scene::modules.len());

    let mut frame = lit::Frame::default();
    frame.steps[1].value = frame.to_clip[3][0] + frame.sun[2] + 1.0;
    println!("frame {} {} {}", size_of::<lit::Frame>(), offset_of!(lit::Frame, time), frame.steps[1].value);
    use lit::descriptors::albedo;
    println!("albedo {} {} {} {}", albedo::set, albedo::binding, albedo::descriptor_type, albedo::count);
    println!("push {} {}", lit::push_constants::tint::offset, lit::push_constants::tint::size);
    println!("constants {} {}", lit::Specialization::default().EXPOSURE, lit::spec_ids::EXPOSURE);
    println!("entries {}", lit::specialization_entries.len());
    println!("{} {} {} {}", lit::entry_point, lit::stage, lit::inputs::uv, lit::outputs::colour);
    println!("slots {} {}", lit::slot_maps::hlsl::frame::cbv, lit::slot_maps::msl::table[0].slot);
    println!("pool {} {} {}", size_of::<sparks::Pool_sparks>(), sparks::Pool_sparks_offset, sparks::workgroup_size[0]);
    use scene::pipelines::lit as pipeline;
    println!("pipeline {} {} {}", pipeline::set_count, pipeline::set_0[1].binding, pipeline::push_ranges[0].size);
}
