import re

import pytest

from shader_assets.compat.generate_spirv import gpuav
from shader_assets.errors import ShaderError
from shader_assets.outputs.cpp import arrays as cpp
from tests.outputs.hosts import SET, built, embedded, generate, load, run_cpp, run_rust
from tests.support.projects import compute

COMPOSED, DECOMPOSED = "\u00e9.frag", "e\u0301.frag"


def arrays(*paths):
    """The header's identifiers."""
    header = cpp.files(SET, [embedded(path, n) for n, path in enumerate(paths)], load)[0].render().decode()
    return set(re.findall(r"uint32_t\* const (\w+);", header))


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ([COMPOSED], {"u00E9_frag", "__frag"}),
        ([DECOMPOSED], {"u00E9_frag", "e__frag"}),
        ([COMPOSED, DECOMPOSED], {"__frag", "e__frag"}),
        ([COMPOSED, "影.frag"], {"u00E9_frag", "u5F71_frag"}),
        ([COMPOSED, "影.frag.size"], {"u00E9_frag", "u5F71_frag_size"}),
        (["\U0001f600.frag", "\u1f600.frag"], {"u0001F600_frag", "u1F600_frag", "__frag", "_0_frag"}),
        (["\u212a.frag", "K.frag"], {"u212A_frag", "__frag", "K_frag"}),
    ],
)
def test_a_name_that_two_files_want_goes_to_neither(paths, names):
    assert arrays(*paths) == arrays(*reversed(paths)) == names


@pytest.mark.parametrize("name", ["__frag", "u00E9_frag"])
def test_an_ascii_file_cannot_take_over_a_name(name):
    with pytest.raises(ShaderError, match=f"are both `{name}`"):
        arrays(COMPOSED, name.replace("_frag", ".frag"))


def test_a_file_that_loses_a_name_is_rendered_again():
    def keys(*paths):
        return [file.inputs for file in cpp.files(SET, [embedded(p, ord(p[0])) for p in paths], load, 9)]

    (before,) = (inputs for inputs in keys(COMPOSED)[2:] if inputs[2])
    assert before not in keys(COMPOSED, "影.frag")


def test_both_names_give_the_same_words_offsets_and_texts(tmp_path):
    generate(tmp_path, [embedded(COMPOSED, 7, function_offsets=(5,), texts={"glsl": "text"})])
    for name in ("u00E9_frag", "__frag"):
        values = f"{name}[1], {name}_size, {name}_function_0_offset, {name}_glsl"
        in_cpp = f'using namespace demo::vulkan1_3; std::printf("%u %u %u %s", {values});'
        in_rust = f'use demo::*; print!("{{}} {{}} {{}} {{}}", {values});'
        assert run_cpp(tmp_path, in_cpp) == run_rust(tmp_path, in_rust) == b"7 2 5 text"


def test_the_validation_layers_arrays_are_told_apart():
    header = gpuav.files([embedded("a/水.comp", 1), embedded("a/火.comp", 2)], load)[gpuav.HEADER]
    assert re.findall(rb"(\w+)\[\]", header) == [b"a_u6C34_comp", b"a_u706B_comp"]


def test_modules_variants_and_pipelines_in_any_script_reach_a_host(workspace):
    sizes = {"水面": 2, "天空": 3, "café": 4, "вода": 5, "небо": 6}
    settings = """variants = { V = [0, 1] }
        pipelines = { "水" = ["水面.comp"], "空" = ["天空.comp"], "thé" = ["café.comp"] }"""
    folder = built(workspace, settings, {f"{name}.comp": compute(size) for name, size in sizes.items()})
    modules = {
        "u6C34u9762_comp": "水面",
        "u5929u7A7A_comp": "天空",
        "cafu00E9_comp": "café",
        "caf__comp": "café",
        "u0432u043Eu0434u0430_comp": "вода",
    }
    pipelines = {"u6C34": "水面", "u7A7A": "天空", "thu00E9": "café", "th_": "café"}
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
    assert not re.search(r"\b_+comp", "".join(path.read_text() for path in folder.glob("demo*.*")))
