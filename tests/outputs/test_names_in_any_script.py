import re

import pytest

from shader_assets.compat.generate_spirv import gpuav
from shader_assets.errors import ShaderError
from shader_assets.outputs.cpp import arrays as cpp
from tests.outputs.hosts import SET, built, embedded, generate, layout_header, load, run_cpp, run_rust
from tests.support.projects import compute

COMPOSED, DECOMPOSED = "\u00e9.frag", "e\u0301.frag"


def arrays(*paths):
    """The header's identifiers."""
    header = cpp.files(SET, [embedded(path, n) for n, path in enumerate(paths)], load)[0].render().decode()
    return set(re.findall(r"uint32_t\* const (\w+);", header))


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ([COMPOSED], {"u00E9_frag"}),
        ([DECOMPOSED], {"u00E9_frag"}),
        ([COMPOSED, "_.frag"], {"u00E9_frag", "__frag"}),
        ([COMPOSED, "影.frag"], {"u00E9_frag", "u5F71_frag"}),
        ([COMPOSED, "影.frag.size"], {"u00E9_frag", "u5F71_frag_size"}),
        (["\U0001f600.frag", "\u1f600.frag"], {"u0001F600_frag", "u1F600_frag"}),
        (["\u212a.frag", "K.frag"], {"u212A_frag", "K_frag"}),
    ],
)
def test_each_file_has_one_identifier_with_its_code_points(paths, names):
    assert arrays(*paths) == arrays(*reversed(paths)) == names


@pytest.mark.parametrize("other", [DECOMPOSED, "u00E9.frag"])
def test_two_files_with_one_identifier_are_an_error_that_names_both(other):
    with pytest.raises(ShaderError, match=f"{other} and {COMPOSED} are both `u00E9_frag`"):
        arrays(COMPOSED, other)


def test_two_pipelines_with_one_identifier_are_an_error_that_names_both():
    with pytest.raises(ShaderError, match="pipelines thé and thu00E9 are both `thu00E9`"):
        layout_header(pipelines=[("thé", None), ("thu00E9", None)])


@pytest.mark.full
def test_the_identifier_gives_words_offsets_and_texts(tmp_path):
    generate(tmp_path, [embedded(COMPOSED, 7, function_offsets=(5,), texts={"glsl": "text"})])
    values = "u00E9_frag[1], u00E9_frag_size, u00E9_frag_function_0_offset, u00E9_frag_glsl"
    in_cpp = f'using namespace demo::vulkan1_3; std::printf("%u %u %u %s", {values});'
    in_rust = f'use demo::*; print!("{{}} {{}} {{}} {{}}", {values});'
    assert run_cpp(tmp_path, in_cpp) == run_rust(tmp_path, in_rust) == b"7 2 5 text"


def test_the_validation_layers_arrays_are_told_apart():
    header = gpuav.files([embedded("a/水.comp", 1), embedded("a/火.comp", 2)], load)[gpuav.HEADER]
    assert re.findall(rb"(\w+)\[\]", header) == [b"a_u6C34_comp", b"a_u706B_comp"]


@pytest.mark.full
def test_modules_variants_and_pipelines_in_any_script_reach_a_host(workspace):
    sizes = {"水面": 2, "天空": 3, "café": 4, "вода": 5, "небо": 6}
    settings = """variants = { V = [0, 1] }
        pipelines = { "水" = ["水面.comp"], "空" = ["天空.comp"], "thé" = ["café.comp"] }"""
    folder = built(workspace, settings, {f"{name}.comp": compute(size) for name, size in sizes.items()})
    modules = {
        "u6C34u9762_comp": "水面",
        "u5929u7A7A_comp": "天空",
        "cafu00E9_comp": "café",
        "u0432u043Eu0434u0430_comp": "вода",
    }
    pipelines = {"u6C34": "水面", "u7A7A": "天空", "thu00E9": "café"}
    in_cpp, in_rust, expected = "using namespace demo::vulkan1_3;", "use demo::*;", ""
    for name, file in modules.items():
        find = f"variants::{name}::find(variants::{name}::V::_1)"
        size = f"layout::{name}::workgroup_size[0] * layout::{name}_V_1::workgroup_size[0]"
        in_cpp += f'assert({find}->words == {name}_V_1); std::printf("%s %u,", {find}->name, {size});'
        in_rust += f"assert!({find}.unwrap().words == {name}_V_1);"
        in_rust += f'print!("{{}} {{}},", {find}.unwrap().name, {size});'
        expected += f"{file}.comp.V-1 {sizes[file] ** 2},"
    for name, file in pipelines.items():
        in_cpp += f'std::printf("%s,", pipelines::{name}::stages[0].shader);'
        in_rust += f'print!("{{}},", pipelines::{name}::stages[0].shader);'
        expected += f"{file}.comp,"
    assert run_cpp(folder, in_cpp).decode() == run_rust(folder, in_rust).decode() == expected
    assert not re.search(
        r"\b(_+comp|caf__comp|th_\b)", "".join(path.read_text() for path in folder.glob("demo*.*"))
    )
