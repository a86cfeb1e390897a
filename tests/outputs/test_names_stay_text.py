import pytest
from msgspec import structs

from shader_assets.errors import ShaderError
from shader_assets.layout.model import Pipeline
from shader_assets.layout.slots import Slot, SlotMap
from shader_assets.outputs.cpp import syntax
from shader_assets.outputs.host.model import SetName
from shader_assets.outputs.rust import syntax as rust_syntax
from tests.outputs.hosts import embedded, generate, layout_header, reflected, run_cpp, run_rust, variant
from tests.support.tools import compile_glsl

EMPTY = Pipeline(stages=(), sets=(), push_ranges=())
AWKWARD = [
    *(
        "new\nline",
        "a*/b/*c",
        'quote"s',
        "back\\",
        "tri??/",
        "bidi\u202e\u2066",
        "caf\u00e9 \U0001f600",
        "\t7",
    ),
    "M_PI",  # A second one must not become the macro M_PI_2.
    *("class", "class_", "errno", "self", "Self", "crate", "_", "__LINE__", "u32", "std", "offsetof", "core"),
    *("Module", "find", "modules", "layout", "pipelines", "variants", "detail", "data", "record", "table"),
    *("name", "None", "Option", "Default", "DEFAULT", "descriptors", "Specialization", "a0", "set", "_pad0"),
    *("types", "shared_sets", "device_needs", "named_bindings", "vertex_input", "Vertex", "stride", "out"),
    *("demo", "shader_assets", "Bytes", "to_bytes"),
]
SHADER = """#version 450
layout(constant_id = 1) const int K = 1;
struct Inner { float x; };
layout(binding = 0) buffer B { Inner inner; vec4 v; Inner rest[]; } b;
layout(location = 0) out float o;
void main() { o = b.v.x * K; }
"""


def _renamed(layout, name):
    """`layout` with `name` for everything that has a name."""

    def rename(item, **more):
        if getattr(item, "members", None):
            more |= {"type_name": name, "members": tuple(map(rename, item.members))}
        return structs.replace(item, name=name, **more)

    (entry,) = layout.entry_points
    variables = tuple(map(rename, entry.outputs))
    return structs.replace(
        layout,
        entry_points=(rename(entry, stage="vertex", inputs=variables, outputs=variables),) * 2,
        descriptors=tuple(map(rename, layout.descriptors)),
        spec_constants=tuple(map(rename, layout.spec_constants)),
    )


def test_any_text_may_name_a_file_a_member_a_variant_or_a_pipeline(tmp_path):
    plain = reflected("plain", compile_glsl(SHADER, "frag"))
    modules, layouts = [], []
    for n, name in enumerate(AWKWARD):
        slot = Slot(name=name, role="descriptor", set=0, binding=0, kind="uav", slot=0, count=1, symbol=name)
        modules += [embedded(name, n), embedded(variant(f"v{n}", **{name: name, "B": ""}), n)]
        layout = _renamed(plain.layout, name)
        layouts.append(type(plain)(modules[-2].name, layout, (SlotMap("hlsl", (slot, slot)),)))
        layouts.append(type(plain)(modules[-1].name, layout))  # Its structs are aliases.
    generate(tmp_path, modules, layouts, [(name, EMPTY) for name in AWKWARD])
    expected = b"".join(path + b"\0" for path in sorted(m.name.path.encode() for m in modules))
    from_cpp = """
        for (auto m = demo::vulkan1_3::modules; *m; ++m) {
            assert(demo::vulkan1_3::find((*m)->name) == *m);
            std::printf("%s%c", (*m)->name, 0);
        }
    """
    from_rust = 'for m in &demo::modules { print!("{}\\0", demo::find(m.name).unwrap().name); }'
    assert run_cpp(tmp_path, from_cpp) == run_rust(tmp_path, from_rust) == expected


@pytest.mark.parametrize("spell", [syntax.sanitize, rust_syntax.sanitize])
def test_reserved_names_map_one_to_one(spell):
    names = ["static", "static_", "static__", "plain", "plain_"]
    assert [spell(name) for name in names] == ["static_", "static__", "static___", "plain", "plain_"]


def test_empty_sets_of_any_name_target_and_namespace_link_into_one_program(tmp_path):
    sets = [
        *(SetName(name, "vulkan1.3") for name in ("class", "time", "main", "shader_assets")),
        SetName("class", "webgpu"),
        SetName("a", "vulkan1.3", "engine::gpu"),
        SetName("b", "vulkan1.3", "engine::gpu"),
    ]
    for n, each in enumerate(sets):
        generate(tmp_path / str(n), [embedded("x.frag", 5)] if each.name == "a" else [], set=each)
    body = """
        assert(!class_::vulkan1_3::find("x.frag") && !class_::webgpu::module_count);
        assert(!time_::vulkan1_3::module_count && !main_::vulkan1_3::module_count);
        assert(engine::gpu::a_vulkan1_3::find("x.frag") && !engine::gpu::b_vulkan1_3::find("x.frag"));
        std::printf("%u", engine::gpu::x_frag[1]);
    """
    assert run_cpp(tmp_path, body) == b"5"
    assert run_rust(tmp_path / "0", 'print!("{}", demo::modules.len());', "class.rs") == b"0"


def test_clashing_layouts_and_pipelines_are_refused_naming_both():
    spirv = compile_glsl(SHADER, "frag")
    with pytest.raises(ShaderError, match=r"a-b\.frag and a/b\.frag are both `a_b_frag`"):
        layout_header([reflected("a-b.frag", spirv), reflected("a/b.frag", spirv)])
    with pytest.raises(ShaderError, match=r"pipelines lit\.a and lit-a are both `lit_a`"):
        layout_header([], [("lit.a", EMPTY), ("lit-a", EMPTY)])
