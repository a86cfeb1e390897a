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


BY_VALUES = """
[[sets.demo.rules]]
match = "a.frag"
variants = { FOG = [{ defined = false }, 1], N = [-1, 4, 16], detail = ["lo", "low", 0.5] }
exclude_variants = [{ FOG = 1, N = 16 }]
[[sets.demo.rules]]
match = "b.frag"
variants = [{ name = "low" }, { name = "high" }]
[[sets.demo.rules]]
match = "c.frag"
variants = { A = [false, true], B = [0, 1, 2, 3] }
exclude_variants = [{ A = false }, { B = [0, 2] }]
"""
CALLS = {
    'a_frag(true, 4, "low")': "a.frag.FOG-1.N-4.detail-low",
    'a_frag(false, -1, "lo")': "a.frag.FOG-undefined.N--1.detail-lo",
    'a_frag("undefined", "16", "0.5")': "a.frag.FOG-undefined.N-16.detail-0.5",
    'a_frag(1, 16, "low")': "none",
    'a_frag(1, 1, "low")': "none",
    'a_frag(2, 4, "low")': "none",
    'a_frag(1, 4, "l")': "none",
    'a_frag(1, 4, "lower")': "none",
    'a_frag(1, 4, "")': "none",
    "b_frag(high)": "b.frag.high",
    "b_frag(0)": "none",
    "c_frag(true, three)": "c.frag.A-1.B-3",
    "c_frag(1, 1)": "c.frag.A-1.B-1",
    "c_frag(1, 2)": "none",
    "c_frag(false, 1)": "none",
    "c_frag(1, huge)": "none",
}


def test_variants_are_found_by_run_time_values(workspace):
    folder = built(workspace, BY_VALUES, dict.fromkeys(["a.frag", "b.frag", "c.frag"], fragment()))
    calls = "".join(f"show(variants::{call.replace('(', '::find_by_values(')});\n" for call in CALLS)
    cpp = """
        using namespace demo::vulkan1_3;
        auto show = [](const Module* module) { std::puts(module ? module->name : "none"); };
        std::string high = "high"; std::uint8_t three = 3; std::size_t huge = (1ull << 32) + 1;
        assert(variants::c_frag::table.index_by_values({0, 0}) == module_count);
        assert(!variants::b_frag::find_by_values(static_cast<const char*>(nullptr)));
        assert(!variants::c_frag::find(variants::c_frag::A(0), variants::c_frag::B(5)));"""
    rust = """
        use demo::variants;
        let show = |module: Option<&demo::Module>| println!("{}", module.map_or("none", |m| m.name));
        let (high, three, huge) = (String::from("high"), 3u8, (1usize << 32) + 1);"""
    in_cpp = run_cpp(folder, cpp + calls, "#include <string>", ["-Wconversion", "-Wshadow"])
    assert in_cpp.decode().split() == run_rust(folder, rust + calls).decode().split() == list(CALLS.values())
