"""The preprocessor for HLSL through Slang follows C's rules, and reports each fault at its line."""

import pytest

from shader_assets.compilers.hlsl_by_slang.preprocessor import Preprocessor
from shader_assets.errors import ShaderError
from tests.support import stand_ins
from tests.support.tools import disassemble

SIZED = "[numthreads(SIZE, 1, 1)] void main() {}\n"


def preprocessed(text, **others):
    files = {"a.hlsl": text} | {f"{name}.h": text for name, text in others.items()}
    preprocessor = Preprocessor({path: text.encode() for path, text in files.items()}.get, [], [("GIVEN", 7)])
    preprocessor.run("a.hlsl")
    return preprocessor


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#define A B + GIVEN\n#define B A\nA B", "A + 7 B + 7"),
        ("#define F(x) [x]\n#define G F\nF G\n(1) F((a, b))", "F [ 1 ] [ ( a , b ) ]"),
        ("#define F(x) x\n#define A F(A)\nF(A)", "A"),
        ("#define F (x) x\nF", "( x ) x"),
        ("#define J(a, b) a ## b\nJ(x, GIVEN) J(, y) J(,) J(<, <) J(1., f)", "xGIVEN y << 1.f"),
        ('#define S(x) #x\nS(a/b.h) S(GIVEN c) S("q")', r'"a/b.h" "GIVEN c" "\"q\""'),
        ("#define V(a, ...) f(a, ## __VA_ARGS__)\nV(1) V(1, 2, 3)", "f ( 1 ) f ( 1 , 2 , 3 )"),
        ("#define F(a, b) b a\nF(1,\n#if GIVEN\n2\n#else\n3\n#endif\n)", "2 1"),
        ("#if 0\n#if (\n#else\na\n#endif\n#elif 1\nb\n#elif 1 / 0\nc\n#else\nd\n#endif", "b"),
        ("#undef GIVEN\n#ifndef GIVEN\nGIVEN\n#endif", "GIVEN"),
        ('\n__LINE__\n#line 40 "b.h"\n__LINE__ __FILE__ 1.#INF', '2 40 "b.h" 1.#INF'),
    ],
)
def test_the_tokens(text, expected):
    assert " ".join(preprocessed(text).tokens) == expected


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("#if 1", "has no `#endif`"),
        ("#else", "has no `#if`"),
        ("#if 1 +\n#endif", "syntax error in this condition, at its end"),
        ("#if 1.5\n#endif", "at `1.5`"),
        ("#if 1 / 0\n#endif", "divides by zero"),
        ("#ifdef\n#endif", "the name of a macro"),
        ("#define", "needs a name"),
        ("F(1, 2)", "2 arguments for 1"),
        ("F(1", "has no `)`"),
        ('#include "none.h"', "none.h"),
        ('#include "a.hlsl"', "include cycle: a.hlsl -> a.hlsl"),
        ("#error too old", "#error too old"),
        ("#incude", "no valid directive"),
    ],
)
def test_a_fault(second_line, message):
    with pytest.raises(ShaderError) as raised:
        preprocessed(f"#define F(x) x\n{second_line}\n")
    (error,) = raised.value.diagnostics
    assert (error.path, error.line) == ("a.hlsl", 2)
    assert message in error.text


def test_a_redefinition_is_a_warning_unless_it_is_the_same():
    (warning,) = preprocessed("#define GIVEN  7\n#define GIVEN 8\n").warnings
    assert str(warning) == "a.hlsl:2: warning: the macro `GIVEN` is redefined"


def test_includes_that_double_at_each_level_end_at_the_limit():
    headers = {f"h{level}": f'#include "h{level + 1}.h"\n' * 2 for level in range(40)}
    with pytest.raises(ShaderError, match="limit of 20,000 files"):
        preprocessed('#include "h0.h"', h40="", **headers)


@pytest.mark.parametrize("guarded", ["#ifndef {0}_H\n#define {0}_H\n{1}\n#endif\n", "#pragma once\n{1}\n"])
def test_headers_with_guards_may_include_each_other(workspace, guarded):
    files = {
        "a.h": guarded.format("A", '#include "b.h"\nstatic const uint A = 1;'),
        "b.h": guarded.format("B", '#include "a.h"\nstatic const uint B = 2;'),
        "sum.comp.hlsl": f'#include "a.h"\n#define SIZE A + B\n{SIZED}',
    }
    workspace.write(files).build_well()
    assert workspace.workgroup("sum.comp.hlsl.main") == 3


def test_a_macro_among_slangs_arguments_is_defined(workspace):
    workspace.write({"a.comp.hlsl": f"#if ON\n{SIZED}#endif\n"})
    workspace.configure('compiler_args.slang = ["-DON", "-D", "SIZE=5"]').build_well()
    assert workspace.workgroup("a.comp.hlsl.main") == 5


@pytest.mark.parametrize("names_a_slangc", [False, True])
def test_a_debug_module_has_the_text_of_the_projects_files(workspace, names_a_slangc):
    files = {"a.h": "int one() { return 1; }  // In a header.\n"}
    files["a.frag.hlsl"] = '#include "a.h"\nfloat4 main() : SV_Target { return one(); }  // In the source.\n'
    tools = f"tools.slangc = '{stand_ins.slangc(workspace.top)}'" if names_a_slangc else ""
    workspace.write(files).configure(f"debug = true\n{tools}").build_well()
    text = disassemble(workspace.module("a.frag.hlsl.main"))
    assert "// In a header." in text
    assert "// In the source." in text
