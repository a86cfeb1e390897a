import itertools
import random
import re
import subprocess
import sys

import msgspec
import pytest

from shader_assets.errors import ConfigError, ShaderError
from shader_assets.outputs.cpp import arrays as cpp
from shader_assets.outputs.host import array_elements
from shader_assets.outputs.host.model import Embedded, SetName
from shader_assets.outputs.rust import file as rust
from shader_assets.project.module_name import ModuleName
from tests.outputs.hosts import (
    CPP_FLAGS,
    MAGIC,
    SET,
    embedded,
    generate,
    load,
    reflected_set,
    run_cpp,
    run_rust,
    store,
    variant,
)


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("count", [1, 9, 10, 11, 20, 257])
def test_words_are_ten_to_a_line_in_either_byte_order(count, order):
    words = [MAGIC, *random.Random(count).choices(range(2**32), k=count - 1)]
    lines = [" ".join(f"0x{word:08x}," for word in words[at : at + 10]) for at in range(0, count, 10)]
    data = b"".join(word.to_bytes(4, order) for word in words)
    assert array_elements.words(data).decode() == "".join(f"    {line}\n" for line in lines)


@pytest.mark.full
def test_arrays_offsets_texts_and_lookups_work_in_both_languages(tmp_path):
    text = 'caf\u00e9 "\\n" ??/ */\r\n' * 5000  # longer than any string literal that MSVC takes
    modules = [
        embedded("2d.comp", 1, 2),
        embedded("same/as-2d.comp", 1, 2, texts={"glsl": text}),
        embedded("lib.glsl", 7, function_offsets=(12, 40), texts={"glsl": text, "msl": ""}),
        embedded(variant("lit.frag", FOG=0, LIGHTS=10), 10),
        embedded(variant("lit.frag", FOG=0, LIGHTS=-1), 11),
        embedded(variant("lit.frag", FOG=1, LIGHTS=4), 12),
        embedded(ModuleName("sky.slang", "draw", "low", (("Q", "0"),), named=True), 20),
        embedded(ModuleName("sky.slang", "draw", "static", named=True), 21),
    ]
    files = generate(tmp_path, modules, file_count=3)
    sources = "".join(text for name, text in files.items() if name.endswith(".cpp"))
    assert "_2d_comp[3] = {\n    0x07230203, 0x00000001, 0x00000002,\n}" in sources
    assert sources.count("0x07230203") == files["demo.rs"].count("0x07230203") == 7

    from_cpp = """
        using namespace demo::vulkan1_3;
        assert(same_as_2d_comp == _2d_comp && same_as_2d_comp_size == 3 && same_as_2d_comp[2] == 2);
        assert(lib_glsl_function_0_offset == 12 && lib_glsl_function_1_offset == 40);
        assert(module_count == 8 && !modules[8]);
        for (std::size_t n = 0; n < module_count; ++n) assert(find(modules[n]->name) == modules[n]);
        assert(find("lib.glsl")->words == lib_glsl && find("lib.glsl")->size == 2);
        assert(!find("lib") && !find("") && !find("zzz") && !find(nullptr));
        assert(!find("2d.comp")->glsl && !*lib_glsl_msl && lib_glsl_glsl_size == std::strlen(lib_glsl_glsl));
        using namespace variants::lit_frag;
        assert(find(FOG::_0, LIGHTS::_10)->words[1] == 10 && find(FOG::_0, LIGHTS::minus_1)->words[1] == 11);
        assert(find(FOG::_1, LIGHTS::_4) == find("lit.frag.FOG-1.LIGHTS-4"));
        assert(!find(FOG::_1, LIGHTS::_10) && !find(FOG(2), LIGHTS::_4));
        static_assert(LIGHTS::minus_1 < LIGHTS::_4 && LIGHTS::_4 < LIGHTS::_10);
        assert(find(variants::sky_slang_draw::Variant::static_)->words[1] == 21);
        std::fputs(find("same/as-2d.comp")->glsl, stdout);
    """
    from_rust = """
        use demo::{variants::lit_frag::{self, FOG, LIGHTS}, variants::sky_slang_draw as sky, *};
        assert!(same_as_2d_comp == [0x07230203, 1, 2] && same_as_2d_comp_size == 3);
        assert_eq!((lib_glsl_function_0_offset, lib_glsl_function_1_offset), (12, 40));
        assert!(modules.len() == 8 && modules.iter().all(|m| find(m.name).unwrap().words == m.words));
        assert!(find("lib").is_none() && find("2d.comp").unwrap().glsl.is_none());
        assert_eq!(lit_frag::find(FOG::_0, LIGHTS::minus_1).unwrap().words[1], 11);
        assert!(lit_frag::find(FOG::_1, LIGHTS::_10).is_none());
        assert_eq!(sky::find(sky::Variant::static_).unwrap().words[1], 21);
        print!("{}", find("same/as-2d.comp").unwrap().glsl.unwrap());
    """
    assert run_cpp(tmp_path, from_cpp) == run_rust(tmp_path, from_rust) == text.encode()


@pytest.mark.full
def test_4096_variants_with_few_distinct_modules_are_each_found(tmp_path):
    points = list(itertools.product(range(16), repeat=3))
    modules = [embedded(variant("big.comp", A=a, B=b, C=c), a + b * c % 5) for a, b, c in points]
    files = generate(tmp_path, modules, file_count=1)
    assert files["demo_spirv.cpp"].count("0x07230203") == 20
    body = """
        using namespace demo::vulkan1_3::variants::big_comp;
        for (unsigned n = 0; n < 4096; ++n)
            std::putchar(find(A(n / 256), B(n / 16 % 16), C(n % 16))->words[1]);
    """
    assert list(run_cpp(tmp_path, body)) == [a + b * c % 5 for a, b, c in points]


@pytest.mark.parametrize(
    ("modules", "files"), [(0, 1), (128, 1), (129, 5), (256, 5), (257, 9), (350, 9), (4096, 65)]
)
def test_the_number_of_sources_follows_the_number_of_modules(modules, files):
    names = cpp.source_names("demo", modules)
    assert names == ["demo_spirv.cpp", *(f"demo_{n}_spirv.cpp" for n in range(1, files))]


def test_the_number_of_sources_can_be_fixed():
    assert len(cpp.source_names("demo", 5000, 1)) == 1
    assert len(cpp.source_names("demo", 0, 3)) == 3
    with pytest.raises(ConfigError, match="at least 1"):
        cpp.source_names("demo", 10, 0)


def _big_set(**changed):
    words = {f"s{n}": n for n in range(300)} | changed
    return [embedded(f"{name}.frag", *[word] * (1 + word % 3)) for name, word in words.items()]


def _rewritten(before, after):
    """The files whose text differs. They must be exactly the ones whose inputs differ."""
    pairs = list(zip(cpp.files(SET, before, load), cpp.files(SET, after, load), strict=True))
    texts = [old.name for old, new in pairs if old.render() != new.render()]
    encode = msgspec.msgpack.encode
    assert texts == [old.name for old, new in pairs if encode(old.inputs) != encode(new.inputs)]
    return texts


def test_modules_spread_evenly_and_their_order_does_not_matter():
    counts = [file.render().count(b"0x07230203") for file in cpp.files(SET, _big_set(), load)[2:]]
    assert sum(counts) == 300 and min(counts) >= 20 and max(counts) <= 64
    assert _rewritten(_big_set(), _big_set()[::-1]) == []


def test_a_body_edit_rewrites_one_source_and_neither_header_nor_lookup():
    (file,) = _rewritten(_big_set(), _big_set(s7=1001))
    assert re.fullmatch(r"demo_\d_spirv.cpp", file)


def test_a_source_with_modules_names_no_others_and_does_not_include_the_header():
    _, _, *sources = (file.render().decode() for file in cpp.files(SET, _big_set(), load))
    assert {line for text in sources for line in re.findall("#include.*", text)} == {"#include <cstdint>"}
    assert sum(len(set(re.findall(r"s\d+_frag\b", text))) for text in sources) == 300


@pytest.mark.full
def test_a_unity_build_may_have_the_sources_in_any_order(tmp_path):
    generate(tmp_path, [embedded(f"s{n}.frag", n) for n in range(6)], file_count=3)
    unit = "".join(f'#include "demo{part}_spirv.cpp"\n' for part in ("_1", "", "_2"))
    command = ["g++", *CPP_FLAGS, "-fsyntax-only", "-I.", "-xc++", "-"]
    done = subprocess.run(command, cwd=tmp_path, input=unit, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_shader_with_a_few_variants_is_in_one_source():
    def with_variants(first):
        return _big_set() + [embedded(variant("lit.frag", Q=n), first + n) for n in range(8)]

    assert len(_rewritten(with_variants(1000), with_variants(2000))) == 1


@pytest.mark.parametrize("edited", ["s0", "s55"])
def test_leaving_a_hundred_equal_modules_rewrites_at_most_two_sources(edited):
    equal = {f"s{n}": 0 for n in range(100)}
    files = _rewritten(_big_set(**equal), _big_set(**equal | {edited: 1001}))
    assert 1 <= len(files) <= 2 and all(re.fullmatch(r"demo_\d_spirv.cpp", file) for file in files)


def test_a_new_module_moves_no_other():
    assert _rewritten(_big_set(), _big_set(new=1001))[:2] == ["demo_spirv.h", "demo_spirv.cpp"]
    assert len(_rewritten(_big_set(), _big_set(new=1001))) == 3


@pytest.mark.parametrize(
    ("first", "second", "symbol"),
    [
        ("post-blur.comp", "post/blur.comp", "post_blur_comp"),
        ("a.frag", "a.frag.size", "a_frag_size"),
        ("u5F71.frag", "\u5f71.frag", "u5F71_frag"),
    ],
)
def test_a_clash_is_refused_naming_both_files(first, second, symbol):
    modules = [embedded(first, 1), embedded(second, 2)]
    with pytest.raises(ShaderError) as refusal:
        cpp.files(SET, modules, load)
    assert str(refusal.value) == (
        f"{second}: error: {first} and {second} are both `{symbol}` in C++; rename one of them"
    )
    with pytest.raises(ShaderError, match="in Rust"):
        rust.file(reflected_set().set, modules, bytes, load)


def test_shaders_whose_variant_lookups_would_clash_are_refused():
    modules = [embedded(variant("a-b.frag", X=0)), embedded(variant("a/b.frag", Y=0))]
    with pytest.raises(ShaderError, match=r"a-b\.frag and a/b\.frag"):
        cpp.files(SET, modules, load)


@pytest.mark.parametrize("namespace", ["", "a::", "a::class", "a b", "a{}int x;namespace b"])
def test_a_namespace_that_would_not_compile_is_refused(namespace):
    with pytest.raises(ShaderError, match="cpp_namespace"):
        cpp.files(SetName("demo", "vulkan1.3", namespace), [], load)


def test_arrays_need_neither_templates_nor_the_layout_types():
    program = "import sys, shader_assets.outputs.cpp.arrays; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "shader_assets.outputs.cpp.arrays" in loaded
    assert not {"jinja2", "shader_assets.layout.model"} & set(loaded)


def test_rust_follows_edits_of_a_body_and_of_a_layout_in_one_process(workspace):
    block = "#version 450\nlayout(binding = 0) buffer Data {{ float {0}; }};\nvoid main() {{ {0} = {1}; }}\n"
    workspace.write({"shaders.toml": 'emit = ["rust"]', "other.comp": block.format("kept", 0.5)})
    for member, value, word in [
        ("speed", 3.0, "0x40400000"),
        ("speed", 5.0, "0x40a00000"),
        ("mass", 3.0, "0x40400000"),
    ]:
        workspace.write({"a.comp": block.format(member, value)}).build_well()
        text = next(workspace.root.rglob("*.rs")).read_text()
        assert [name for name in ("speed", "mass") if f"pub {name}:" in text] == [member]
        assert [found for found in ("0x40400000", "0x40a00000") if found in text] == [word]


@pytest.mark.full
def test_dxil_that_ends_within_a_word_keeps_its_bytes(tmp_path):
    containers = [b"DXBC" + bytes(range(1, size)) for size in range(2, 6)]
    modules = [Embedded(ModuleName(f"m{n}"), store(data), len(data)) for n, data in enumerate(containers)]
    generate(tmp_path, modules, set=SetName("demo", "d3d12"), file_count=3)
    body = """using namespace demo::d3d12;
        for (auto at = modules; *at; ++at) std::fwrite((*at)->words, 1, (*at)->byte_size, stdout);
        return m0_byte_size != 5 || m0_size != 2;"""
    assert run_cpp(tmp_path, body) == b"".join(containers)
    body = """for module in demo::modules {
            let bytes = module.words.iter().flat_map(|word| word.to_ne_bytes()).take(module.byte_size);
            bytes.for_each(|byte| print!("{}", byte as char));
        }
        assert_eq!((demo::m0_byte_size, demo::m0_size), (5, 2));"""
    assert run_rust(tmp_path, body) == b"".join(containers)
    with pytest.raises(ShaderError, match="both `a_byte_size`"):
        cpp.files(SetName("demo", "d3d12"), [embedded("a"), embedded("a.byte")], load)
