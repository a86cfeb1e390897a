import pytest

from shader_assets.compat.spvedit import wrapped_library
from shader_assets.errors import ConfigError
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from shader_assets.toolchain import spirv_tools
from tests.edits.support import call, changed, library, sample, signatures
from tests.support.tools import CONTRACTS

WRAPPERS = (CONTRACTS / "spvedit/wrappers.tsv").read_text()
CAPACITY = (CONTRACTS / "spvedit/capacity.tsv").read_text()
GLSL = """
void bump(inout float x) { x += 1; }
float scale(float x) { x *= 2; return x; }
float both(float x) { bump(x); return scale(x); }
void w_bump(inout float x) { bump(x); }
float w_scale(float x) { return scale(x); }
float w_both(float x) { return both(x); }
"""


def spvedit(workspace, spirv, wrappers=WRAPPERS):
    workspace.write({"in.spv": spirv, "wrappers.tsv": wrappers, "capacity.tsv": CAPACITY})
    return workspace.cli("compat", "spvedit", "in.spv", "out.spv", "wrappers.tsv", "capacity.tsv")


@pytest.mark.full
def test_the_sample_gives_the_expected_library(workspace):
    done = spvedit(workspace, sample())
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "3 wrappers removed, parameters by value, 1 array sized by cultmath_max_sites = 8\n"
    spirv = (workspace.root / "out.spv").read_bytes()
    spirv_tools.validate(spirv, "spv1.5")
    layout = reflect(Module.parse(spirv))
    assert signatures(spirv) == ["ramp(x, k)", "ramp(x, k)", "weight(sites, i)"]
    assert (set(layout.capabilities), layout.extensions, len(layout.exports)) == (
        {"Shader", "Linkage"},
        (),
        3,
    )
    assert [(c.id, c.name, c.default) for c in layout.spec_constants] == [
        (0x434D5331, "cultmath_max_sites", 8)
    ]
    for export in ("w000_ramp", "w001_ramp"):
        assert call(spirv, export) == call(sample(), export)
    sites = [float(n) for n in range(36)]
    assert call(spirv, "w002_weight", numbers=[*sites[:32], 7], times=1) == call(
        sample(), "w002_weight", numbers=[*sites, 7], times=1
    )


@pytest.mark.full
def test_a_glsl_library_without_arrays_works_too(workspace):
    before = library("float scale(float x) { x *= 2; return x; } float w(float x) { return scale(x); }")
    done = spvedit(workspace, before, "w\ttwice\tlib.glsl\tfloat x\t\n")
    assert done.stdout == "1 wrapper removed, parameters by value, no capacity arrays\n"
    after = (workspace.root / "out.spv").read_bytes()
    assert signatures(after) == ["twice(x)"]
    assert call(after, "w") == call(before, "w")


@pytest.mark.parametrize(
    ("source", "wrappers", "message"),
    [
        (
            None,
            changed(WRAPPERS, "float2 x", "inout float2 x"),
            "wrappers.tsv:2: error: ramp: a parameter is declared `inout`",
        ),
        (
            None,
            changed(WRAPPERS, "w002", "w009"),
            "wrappers.tsv:3: error: weight: the module has no wrapper w009_weight",
        ),
        (
            None,
            changed(WRAPPERS, "\t0", "\t1"),
            "in.spv:1: error: specialize-length: w002_weight.1 is not an array",
        ),
        (None, changed(WRAPPERS, "\t0", "\t2"), "wrappers.tsv:3: error: weight: there is no parameter 2"),
        (GLSL, "w_bump\tbump\tf\tfloat x\t", "wrappers.tsv:1: error: bump: w_bump reads `x` back"),
        (
            GLSL,
            "w_both\tboth\tf\tfloat x\t",
            "in.spv:1: error: bump: `x` cannot be passed by value: a caller can see",
        ),
    ],
    ids=["declared inout", "missing", "no array", "no parameter", "read back by its wrapper", "inout helper"],
)
def test_what_would_be_miscompiled_is_refused_by_name(workspace, source, wrappers, message):
    done = spvedit(workspace, library(source) if source else sample(), wrappers)
    assert (done.returncode, done.stdout, done.stderr[: len(message)]) == (1, "", message)
    assert not (workspace.root / "out.spv").exists()


def test_tables_saved_by_an_editor_or_a_spreadsheet_read_the_same():
    def rows(text):
        read = wrapped_library.read_wrappers(text.encode(), "w.tsv")
        return [(row.wrapper, row.name, row.parameters, row.capacities) for row in read]

    untidy = changed(
        WRAPPERS, "float x, float k\t", '"float x, float k"', "\t0", "\t 0, \t", "weight\tw", "weight \tw"
    )
    assert rows("\ufeff\n" + untidy.replace("\n", "\r\n\t\t\r\n")) == rows(WRAPPERS)
    assert wrapped_library.read_capacity(b"\xef\xbb\xbf\r\n 8 9\r\n", "c.tsv") == 8
    assert wrapped_library.read_capacity(b"default\tsentinel\n8.0\t9.0\n", "c.tsv") == 8


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (
            wrapped_library.read_wrappers,
            WRAPPERS.replace("\t", "    "),
            "t:1: error: a row has five cells between tabs",
        ),
        (
            wrapped_library.read_wrappers,
            changed(WRAPPERS, "\t0", "\tx"),
            "t:3: error: `x` is not a list of parameter",
        ),
        (wrapped_library.read_wrappers, WRAPPERS * 2, "t:4: error: w000_ramp is on line 1 already"),
        (wrapped_library.read_wrappers, "", "t:1: error: the table lists no wrapper"),
        (
            wrapped_library.read_capacity,
            "\n0\t9",
            "t:2: error: the first number is the default capacity",
        ),
        (wrapped_library.read_capacity, "", "t:1: error: the first number is the default capacity"),
        (wrapped_library.read_capacity, "1,024\t9", "t:1: error: the first number is the default capacity"),
        (
            wrapped_library.read_wrappers,
            changed(WRAPPERS, "float2 x", '"float2 x'),
            "t:2: error: a cell's quotes do not pair up",
        ),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(read, text, message):
    with pytest.raises(ConfigError) as caught:
        read(text.encode(), "t")
    assert str(caught.value).startswith(message)
