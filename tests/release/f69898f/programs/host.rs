// An engine that uses what release f69898f added to the generated Rust.
mod scene {
    include!(concat!(env!("OUT_DIR"), "/vulkan1.3/scene.rs"));
}
mod post {
    include!(concat!(env!("OUT_DIR"), "/vulkan1.3/post.rs"));
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Vec4([f32; 4]);

impl Vec4 {
    pub const ZERO: Self = Self([0.0; 4]);
    pub fn to_array(&self) -> [f32; 4] {
        self.0
    }
}

fn show_scene() {
    use scene::shader_assets::{find_binding, Bytes};
    use scene::{layout, pipelines::lit, shared_sets, types};

    let frame: layout::scene_lit_frag::Frame = types::Frame { time: 1.5, ..Default::default() };
    let mut mapped = vec![0; 2 * frame.to_bytes().len()];
    [frame, frame][..].write_bytes(&mut mapped);
    println!("bytes {} {:?}", mapped.len(), &mapped[204..208]);

    use layout::scene_mesh_vert::vertex_input as input;
    let row = &lit::vertex_input::attributes[0];
    println!("{} {} {} {}", row.name, row.location, row.format, row.offset);
    println!("vertex {} {:?} {}", input::stride, input::Vertex::default().position, input::attributes.len());

    let row = find_binding(&lit::named_bindings, "albedo").unwrap();
    println!("{} {} {} {} {} {}", row.name, row.set, row.binding, row.descriptor_type, row.count, row.unbounded);
    println!("absent {}", find_binding(&layout::scene_mesh_vert::named_bindings, "albedo").is_none());
    println!("pools {} {} {}", lit::pool_sizes.len(), lit::set_0_pool_sizes.len(), shared_sets::set_0_pool_sizes.len());
    println!("shared {} {} {}", shared_sets::layouts.len(), shared_sets::bindings.len(), shared_sets::set_0.len());
    for call in lit::push_calls.iter() {
        println!("push {} {} {}", call.stage_flags, call.offset, call.size);
    }
    for stage in lit::stages.iter() {
        println!("{} '{}' {} {}", stage.shader, stage.module, stage.entry_point, stage.stage);
    }
    for set in lit::set_layouts.iter() {
        println!("set {} {} {}", set.index, set.first_binding, set.binding_count);
    }
}

fn show_post() {
    use post::variants::post_u6C34u9762_comp as axes;

    let calm = axes::find(axes::WAVES::undefined).unwrap();
    println!("{} {}", calm.name, calm.words == &post::post_u6C34u9762_comp_WAVES_undefined[..]);
    let water = post::layout::post_u6C34u9762_comp::Water { colour: Vec4([1.0; 4]), ..Default::default() };
    println!("own type {:?}", &water.to_bytes()[..4]);

    let mut flags = post::types::Flags::default();
    flags.set_kind(5);
    flags.set_level(17);
    println!("bits {} {} {:?}", flags.get_kind(), flags.get_level(), flags.to_bytes());
    println!("needs {:?} {:?}", post::device_needs::features, post::device_needs::extensions);
}

fn main() {
    show_scene();
    show_post();
}
