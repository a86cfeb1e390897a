"""Random HLSL programs give the same values through Slang as with DXC, unless they are refused.

`python -m tools.compare_hlsl` runs longer batches.
"""

from tests.support.hlsl_programs.comparison import Comparison
from tests.support.hlsl_programs.expressions import Dialect
from tests.support.hlsl_programs.programs import Case, Program, generate
from tests.support.hlsl_programs.reducer import reduced
from tests.support.hlsl_programs.values import binary, inputs, optional, stored

SEEDS = range(40)


def test_slang_gives_dxcs_values_or_an_error_with_its_line():
    with Comparison() as comparison:
        differences = [
            str(each) for found in comparison.compare(list(map(generate, SEEDS))) for each in found
        ]
    assert not differences, "\n\n".join(differences)
    # Slang's own crashes have no line.
    assert comparison.counts["of those, without a line"] < 0.01 * comparison.counts["cases"]
    assert comparison.counts["compared"] > 0.7 * comparison.counts["cases"]


def test_a_difference_is_found_beside_refused_cases_and_reduced(monkeypatch):
    monkeypatch.setattr("tests.support.hlsl_programs.comparison._flags", lambda _: ["-Dmin=max"])
    ints = inputs("int")
    least = stored("min(ints[3], ints[4])", "int")
    differing = optional(f"outInt[$0] = {binary(binary(least, '*', ints[6]), '+', ints[7])};")
    bodies = [
        "outInt[$0] = undeclared;",
        "outInt[$0] = msad4(1, 2, 3).x;",
        optional("outInt[$1] = 1;") + differing,
    ]
    cases = [Case("example", f"void case_@() {{ {body} }}") for body in bodies]
    with Comparison() as comparison:
        ((difference,),) = comparison.compare(
            [Program(Dialect(2021, False, False, False), dict(enumerate(cases)))]
        )
        (smallest,) = reduced(difference, comparison).program.cases.values()
    assert [comparison.counts[name] for name in ("refused by DXC", "refused through Slang", "compared")] == [
        1,
        1,
        1,
    ]
    assert difference.values == {"outInt[128]": (48, 43)}
    assert smallest.code(0) == "void case_0() { outInt[0] = min(ints[3], ints[4]); }"
