"""Generated names and numbers follow the declared variants, whichever of them are built."""

import re

from tests.outputs.hosts import built, run_cpp, run_rust
from tests.support.projects import fragment

RULES = """
targets = ["vulkan1.3", "vulkan1.1"]
[[sets.demo.rules]]
match = "a.frag"
variants = { FOG = [0, 1], RIM = [0, 1, 2] }
exclude_variants = [{ FOG = 0 }, { RIM = 1 }]
[[sets.demo.rules]]
match = "b.frag"
variants = [
    { name = "old", defines = { N = 1 }, targets = ["vulkan1.1"] },
    { name = "plain", defines = { N = 2 } },
]
"""


def test_variants_that_are_left_out_keep_their_enumerators(workspace):
    folder = built(workspace, RULES, {"a.frag": fragment("FOG, RIM, 0, 1"), "b.frag": fragment("N")})
    cpp = """
        namespace a = demo::vulkan1_3::variants::a_frag;
        namespace b = demo::vulkan1_3::variants::b_frag;
        assert(!a::find(a::FOG(0), a::RIM(0)) && !a::find(a::FOG::_1, a::RIM::_1));
        assert(!b::find(b::Variant::old));
        std::printf("%s %s", a::find(a::FOG(1), a::RIM(2))->name, b::find(b::Variant(1))->name);"""
    rust = """
        use demo::variants::{a_frag::{self, FOG, RIM}, b_frag::{self, Variant}};
        assert_eq!([FOG::_1 as u32, RIM::_2 as u32, Variant::plain as u32], [1, 2, 1]);
        assert!(a_frag::find(FOG::_0, RIM::_0).is_none() && b_frag::find(Variant::old).is_none());
        let (a, b) = (a_frag::find(FOG::_1, RIM::_2), b_frag::find(Variant::plain));
        print!("{} {}", a.unwrap().name, b.unwrap().name);"""
    assert run_cpp(folder, cpp) == run_rust(folder, rust) == b"a.frag.FOG-1.RIM-2 b.frag.plain"

    # The same modules are built, and only the declaration changes.
    more = RULES.replace("[0, 1, 2]", "[0, 1, 2, 3]").replace("RIM = 1", "RIM = [1, 3]")
    built(workspace, more, {})
    assert all("{ _0, _1, _2, _3 }" in (folder / name).read_text() for name in ("demo_spirv.h", "demo.rs"))


def test_excluding_the_variant_with_the_longest_name_renames_no_other(workspace):
    settings = f"longest_name = 64\nvariants.MODE = ['a', '{'b' * 60}']\n"
    workspace.write({"a.frag": fragment()}).configure(settings).build_well()
    every = workspace.outputs()
    workspace.configure(f"{settings}exclude_variants = [{{ MODE = '{'b' * 60}' }}]").build_well()
    assert workspace.outputs().keys() < every.keys()


def test_the_table_for_all_variants_names_nothing_that_auto_bind_has_moved(workspace):
    head = "uniform sampler2D day, night; layout(binding = 5) uniform sampler2D stars;"
    colour = "\n#if DAY\ntexture(day, vec2(0)) +\n#endif\ntexture(night, vec2(0)) + texture(stars, vec2(0))"
    settings = "auto_bind = true\nvariants.DAY = [0, 1]\npipelines.sky = ['a.vert', 'a.frag']"
    folder = built(
        workspace, settings, {"a.vert": "#version 450\nvoid main() {}", "a.frag": fragment(colour, head)}
    )

    def named(pipeline):
        tables = (folder / "demo_layout.h").read_text().partition(f"namespace {pipeline} {{")[2]
        return re.findall(r'\{"(\w+)", 0, (\d)', tables.partition("push_ranges")[0])

    assert named("sky") == [("stars", "5")]
    assert named("sky_DAY_0") == [("night", "0"), ("stars", "5")]
    assert named("sky_DAY_1") == [("day", "0"), ("night", "1"), ("stars", "5")]
