"""The faults of glslang that a build repairs or refuses. Each test first shows the bare tool to be wrong."""

import struct

import pytest

from shader_assets.compilers.glslang import api
from shader_assets.errors import ShaderError
from shader_assets.toolchain import spirv_tools
from tests.support.gpu import run_compute
from tests.support.tools import bare_glslang, compile_file, compile_glsl, disassemble

MODE = "layout(constant_id = 0) const int MODE = 2;\n"
EVEN = MODE + "const bool EVEN = MODE > 0 && (MODE & 1) == 0;\n"
GIVEN = "layout(binding = 1) buffer Given { %s };\n"


def shader(head, body):
    return f"#version 460\n{head}\nlayout(binding = 0) buffer Out {{ int o[]; }};\nvoid main() {{ {body} }}\n"


def results(spirv, count=1, mode=2):
    """The first numbers of `o` after a run on lavapipe. Binding 1 has the numbers from 0."""
    buffers = {(0, 0): bytes(64), (0, 1): struct.pack("16i", *range(16)), (0, 2): bytes(64)}
    after = run_compute(spirv, buffers, specialization={0: struct.pack("i", mode)})
    return list(struct.unpack("16i", after[0, 0]))[:count]


def compile_text(folder, text, is_included):
    """The module of a compute shader. If `is_included`, all but its first line stands in a header."""
    version, _, rest = text.partition("\n")
    (folder / "all.glsl").write_text('#include "inner.glsl"\n')
    (folder / "inner.glsl").write_text(rest)
    (folder / "a.comp").write_text(f'{version}\n#include "all.glsl"\n' if is_included else text)
    return compile_file(folder / "a.comp")


def is_valid(spirv, target="vulkan1.3"):
    try:
        spirv_tools.validate(spirv, target)
    except ShaderError:
        return False
    return True


LOGIC = {
    "negated": (EVEN, "o[0] = int(!EVEN);", lambda mode: not (mode > 0 and mode % 2 == 0)),
    "or": (MODE + "const bool B = MODE > 3 || (MODE & 1) == 0;", "o[0] = B ? 7 : 8;", lambda m: 7 + (m == 3)),
    "length": (EVEN + "shared int a[EVEN ? 3 : 5];", "o[0] = a.length();", lambda m: 3 if m in (2, 4) else 5),
    "nested": (
        MODE + "const bool B = MODE > 0 && (MODE + 1 == 3 || (MODE - 1 > 2 && MODE * 2 > 1));",
        "o[0] = int(o[1] == 0 && !B);",
        lambda mode: mode in (0, 3),
    ),
    "two_functions": (
        EVEN + "int one() { if (EVEN) return 1; return 0; }",
        "if (EVEN) o[0] = 10; o[0] += one();",
        lambda mode: 11 * (mode in (2, 4)),
    ),
    # The end of the name `v16` and the start of the next name are the bytes of an OpFunction's first word.
    "beside_v16": (EVEN, "int v16 = 0; o[0] = int(!EVEN) + v16;", lambda mode: mode not in (2, 4)),
    "unused": (EVEN + "const bool ODD = !EVEN;", "o[0] = MODE;", lambda mode: mode),
    "unused_after_return": (EVEN + "const bool ODD = !EVEN;", "o[0] = MODE; return;", lambda mode: mode),
    "unused_behind_a_macro": (
        f"#define FLAG const bool\n{MODE}FLAG B = MODE > 0 && (MODE & 1) == 0;",
        "o[0] = MODE; return;",
        lambda mode: mode,
    ),
    "vectors": (
        MODE
        + "const ivec3 V = ivec3(1, 2, MODE); const bool B = V == ivec3(1, 2, 3), C = V != ivec3(1, 2, 4);",
        "o[0] = int(B) + 2 * int(C);",
        lambda mode: (mode == 3) + 2 * (mode != 4),
    ),
}


@pytest.mark.parametrize("name", LOGIC)
def test_logic_on_specialization_constants(name):
    head, body, expected = LOGIC[name]
    text = shader(head, body)
    assert not is_valid(bare_glslang(text))
    assert is_valid(compile_glsl(text, debug=True))
    assert is_valid(compile_glsl(text, target="vulkan1.0"), "vulkan1.0")
    assert is_valid(spirv := compile_glsl(text))
    for mode in (0, 2, 3, 4):
        assert results(spirv, mode=mode) == [expected(mode)], mode


def test_variants_and_glslangs_program_are_repaired_too(workspace):
    workspace.write(dict.fromkeys(["a.comp", "b.comp"], shader(EVEN, "o[0] = int(!EVEN) + N;")))
    workspace.configure("""variants = { N = [1, 2] }
        optimize = "performance"
        rules = [{ match = "b.comp", compiler_args.glslang = ["-gV"] }]""").build_well()
    for name in ("a.comp", "b.comp"):
        assert results(workspace.module(f"{name}.N-2"), mode=3) == [3]


def test_a_constant_that_dead_code_uses_first_is_refused(workspace):
    text = shader(EVEN, "if (o[0] > 0) { return; o[1] = int(EVEN); }\no[0] = int(!EVEN);")
    assert not is_valid(bare_glslang(text))
    (error,) = workspace.write({"a.comp": text}).errors()
    assert error.startswith(
        "a.comp:7: error: glslang loses the `&&` or `||` in the specialization constant `EVEN`"
    )


@pytest.mark.parametrize(
    ("head", "body"),
    [
        (EVEN, "if (EVEN) o[0] = 1; if (EVEN) o[1] = 2;"),
        (MODE, "if (MODE > 0 && (MODE & 1) == 0) o[0] = 1;"),
        (
            MODE + "int[MODE] f() { int a[MODE]; a[0] = 1; return a; }",
            "int b[MODE]; b[0] = f()[0]; o[0] = b[0];",
        ),
        (MODE + "int f(const int a[MODE]) { return a[0]; }", "int b[MODE]; b[0] = 1; o[0] = f(b);"),
        ("struct S { bool b; };", "S s = S(o[0] > 0); o[1] = int(s.b);"),
    ],
)
def test_what_glslang_gets_right_keeps_its_bytes(head, body):
    text = shader(head, body)
    assert compile_glsl(text, target="vulkan1.0") == bare_glslang(text, target="vulkan1.0")


SUM = "int sum(int a[MODE]) { int s = 0; for (int i = 0; i < MODE; i++) s += a[i]; return s; }"


def test_a_copy_of_an_array_of_specialized_length_is_refused_where_it_would_be_cut_short(workspace):
    head = MODE + GIVEN % "int v[MODE];" + SUM
    whole = "int whole() {\n    return sum(v);\n}\n"
    text = shader(head + whole, "o[0] = whole();")
    assert disassemble(bare_glslang(text, target="vulkan1.1")).count("OpCompositeExtract") == 2

    workspace.write({"a.comp": shader(head + '\n#include "lib/whole.glsl"', "o[0] = whole() * N;")})
    workspace.write({"lib/whole.glsl": whole})
    (error,) = workspace.configure('targets = ["vulkan1.1", "vulkan1.2"]\nvariants = { N = [1] }').errors()
    assert error.startswith("lib/whole.glsl:2: error: glslang copies only the default number of elements")
    assert "`MODE`" in error
    assert results(workspace.module("a.comp.N-1", "vulkan1.2"), mode=5) == [10]


@pytest.mark.parametrize(
    ("head", "body", "target"),
    [
        (GIVEN % "int v[MODE];" + "void f(out int a[MODE]) { a[0] = 1; }", "f(v);", "vulkan1.0"),
        (GIVEN % "int v[MODE];" + "int[MODE] f() { return v; }", "o[0] = f()[1];", "vulkan1.0"),
        (GIVEN % "bool v[MODE];" + "void f(bool a[MODE]) {}", "f(v);", "vulkan1.0"),
        ("struct S { int v[MODE]; };" + GIVEN % "int v[MODE];" + "void f(S s) {}", "f(S(v));", "vulkan1.0"),
        ("struct S { bool v[MODE]; };" + GIVEN % "S s;" + "void f(S s) {}", "f(s);", "vulkan1.3"),
    ],
)
def test_every_form_of_such_a_copy_is_refused(head, body, target):
    with pytest.raises(ShaderError, match="only the default number of elements"):
        compile_glsl(shader(MODE + head, body), target=target)


def test_a_struct_with_bools_is_copied_between_blocks():
    head = """struct S { bool one; bvec2 two; };
        layout(binding = 1, std140) buffer From { S from; }; layout(binding = 2) buffer To { S to; };"""
    text = shader(head, "to = from; o[0] = int(to.one); o[1] = int(to.two.y);")
    assert not is_valid(bare_glslang(text, target="vulkan1.1"), "vulkan1.1")
    assert is_valid(compile_glsl(text, target="vulkan1.1", debug=True), "vulkan1.1")
    assert is_valid(spirv := compile_glsl(text, target="vulkan1.1"), "vulkan1.1")
    assert results(spirv, 2) == [0, 1]


def test_a_constant_id_on_a_computed_constant_is_refused(workspace):
    head = MODE + "layout(constant_id = 1) const int MORE = MODE + 1;"
    (error,) = workspace.write({"a.comp": shader(head, "o[0] = MORE;")}).errors()
    assert "SpecId" in error and "MORE" in error


@pytest.mark.parametrize(
    ("head", "body", "expected"),
    [
        ("", "o[0] = int(vec4(mat2(vec4(5, 6, 7, 8))).z);", 7),
        (
            "struct S { int a; }; shared S near;" + GIVEN % "S far[];",
            "near.a = 9; S s = o[1] == 0 ? far[2] : near; o[0] = s.a;",
            2,
        ),
        (
            "#extension GL_EXT_shader_16bit_storage : require\n" + GIVEN % "int16_t h[];",
            "h[0] = int16_t(h[6]); o[0] = int(h[0]);",
            3,
        ),
    ],
)
def test_faults_that_glslang_has_mended(head, body, expected):
    assert is_valid(spirv := compile_glsl(shader(head, body), target="vulkan1.1"), "vulkan1.1")
    assert results(spirv) == [expected]


CALLS = """struct Pair { int a, b; }; int next; layout(binding = 1) buffer Given { int v[]; };
int two(int a, int b) { return 10 * a + b; }
int first(Pair pair, int b) { return 10 * pair.a + b; }
int both(inout int a, int b) { return 10 * a + b; }
int advance() { v[3]++; return ++next; }
int grow(inout Pair pair) { return ++pair.a; }
int[2] list() { return int[2](next++, 7); }"""
IN_ORDER = {
    "two(i, i++)": 11,
    "both(i, i += 2)": 13,
    "two(next, advance())": 45,
    "two(v[3], two(0, advance()))": 35,
    "two(pair.a, grow(pair))": 23,
    "first(pair, i > 0 ? grow(pair) : 0)": 23,
    "two(next, int(i > 0 && advance() > 0))": 41,
    "two(i, v[i++])": 11,
    "two(next, two(advance() > 0 ? 1 : i++, int(i > 0 && advance() > 0)))": 51,
    "two(next, list()[i])": 47,
}


def calling(call):
    return shader(CALLS, f"int i = 1; next = 4; Pair pair = Pair(2, 3);\no[0] = {call};")


@pytest.mark.parametrize("call", IN_ORDER)
def test_arguments_are_read_from_left_to_right(call):
    assert results(bare_glslang(calling(call))) != [IN_ORDER[call]]
    assert results(compile_glsl(calling(call))) == [IN_ORDER[call]]
    assert is_valid(compile_glsl(calling(call), target="vulkan1.0", debug=True), "vulkan1.0")


HIDDEN = {
    "nothing": ("", "two(i, i++)"),
    "a_number": ("#define STEP 2", "two(i, (i += STEP) - 2)"),
    "a_comment": ("", "two(i /* ) */, i++)"),
    "a_continued_line": ("", "tw\\\no(i, i++)"),
    "a_macro": ("#define NEXT i++", "two(i, NEXT)"),
    "a_macro_with_parameters": ("#define CALL(f, a, b) f(a, b)", "CALL(two, i, i++)"),
    "an_empty_macro": ("#define NOTHING", "two NOTHING (i, i++)"),
    "a_condition": ("", "two(i\n#ifdef UNKNOWN\n, 0)\n#else\n, i++)\n#endif\n"),
}


@pytest.mark.parametrize("name", HIDDEN)
@pytest.mark.parametrize("is_included", [False, True])
def test_the_preprocessor_hides_no_call(tmp_path, name, is_included):
    macro, call = HIDDEN[name]
    text = calling(call).replace("\n", f"\n{macro}\n", 1)
    assert results(bare_glslang(text)) != [11]
    assert results(compile_text(tmp_path, text, is_included)) == [11]


@pytest.mark.parametrize(
    ("macro", "word"),
    [
        ("", "devicecoherent"),
        ("#define JOIN(a, b) a##b", "JOIN(deviceco, herent)"),
        ("", "deviceco\\\nherent"),
    ],
)
@pytest.mark.parametrize("is_included", [False, True])
def test_the_preprocessor_hides_no_qualifier(tmp_path, macro, word, is_included):
    head = f"#extension GL_KHR_memory_scope_semantics : require\n{macro}\n{GIVEN % f'{word} int given;'}"
    text = shader(head, "o[0] = given;")
    assert "Coherent" not in disassemble(bare_glslang(text))
    assert "Coherent" in disassemble(compile_text(tmp_path, text, is_included))


def test_a_shader_with_includes_and_plain_macros_is_not_preprocessed(tmp_path, monkeypatch):
    (tmp_path / "calls.glsl").write_text(f"#ifndef CALLS\n#define CALLS\n#define ONE 1\n{CALLS}\n#endif\n")
    (tmp_path / "a.comp").write_text(shader('#include "calls.glsl"', "o[0] = two(ONE, 2);"))
    monkeypatch.delattr(api, "preprocess")
    assert results(compile_file(tmp_path / "a.comp")) == [12]


@pytest.mark.parametrize(
    "call", ["two(i, advance())", "two(i++, i)", "two(list()[i], advance())", "two(pair.b, pair.a = 7)"]
)
def test_arguments_that_no_later_one_changes_keep_their_bytes(call):
    assert compile_glsl(calling(call)) == bare_glslang(calling(call))


@pytest.mark.parametrize("call", ["two(i, i = 7)", "two(i, (i++, 7))"])
def test_a_change_to_an_argument_that_leaves_no_trace_is_refused(workspace, call):
    assert results(bare_glslang(calling(call))) != [17]
    (error,) = workspace.write({"a.comp": calling(call)}).errors()
    assert error.startswith("a.comp:11: error: glslang reads the argument `i` only after")


def test_a_size_of_the_workgroup_that_is_read_before_it_is_set_is_refused(workspace):
    early = "layout(local_size_x = 2) in;\n\nconst uint ROWS = gl_WorkGroupSize.y;\n"
    late, body = "layout(local_size_y = 3) in;", "o[0] = int(ROWS);"
    assert results(bare_glslang(shader(early + late, body))) == [1]
    workspace.write({"a.comp": shader(f'#include "rows.glsl"\n{late}', body), "rows.glsl": early})
    (error,) = workspace.configure("variants = { N = [1] }").errors()
    assert error.startswith("rows.glsl:3: error: `gl_WorkGroupSize` is read here before a later `layout`")
    assert results(compile_glsl(shader(early.replace(".y", ".x") + late, body))) == [2]
    assert results(compile_glsl(shader(early, f"int local_size_y = 2; {body}"))) == [1]
    assert results(compile_glsl(shader(late + early + late, body))) == [3]


def test_an_offset_that_glslang_would_move_is_refused(workspace):
    text = shader(GIVEN % "int a;\nlayout(offset = 4) ivec2 b[2];", "o[0] = b[0].x;")
    assert results(bare_glslang(text)) == [2]
    (error,) = workspace.write({"a.comp": text}).errors()
    assert error.startswith("a.comp:3: error: the offset 4 of `b` is no multiple of its alignment")
    with pytest.raises(ShaderError, match="the offset 4 of `b` is no multiple"):
        compile_glsl(text.replace("offset = 4", "AT"), defines=(("AT", "offset = 4"),))
    assert results(compile_glsl(text.replace("offset = 4", "offset = 24"))) == [6]
    aligned = text.replace("= 4", "= 8, align = 16").replace("binding = 1", "binding = 1, std430")
    assert results(compile_glsl(aligned)) == [4]
