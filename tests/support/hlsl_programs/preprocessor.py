"""Random cases about the preprocessor: conditions and macros."""

from tests.support.hlsl_programs.statements import lines
from tests.support.hlsl_programs.values import optional

_NUMBERS = ["0", "1", "1", "2", "3", "7", "-1", "-5", "010", "0x1F", "100", "1u", "0u", "3U", "2L"]
_NUMBERS += ["true", "false", "2147483647", "2147483648", "0x80000000", "0xFFFFFFFF", "4294967296"]
_OPERATORS = ["+", "-", "*", "&", "|", "^", "<", ">", "<=", ">=", "==", "!=", "&&", "||"]


def arithmetic(make, depth, names=()):
    """Returns an integer expression that the preprocessor and the compiler both take."""
    if depth == 0:
        return make.rng.choice(names if names and make.chance(0.4) else _NUMBERS)
    a, b, c = (arithmetic(make, make.rng.randrange(depth), names) for _ in range(3))
    return make.weighted(
        {
            f"{a} {make.rng.choice(_OPERATORS)} {b}": 4,
            f"({a} {make.rng.choice(_OPERATORS)} {b})": 4,
            f"{a} {make.rng.choice('/%')} {make.pick('2', '3', '-3', '7u')}": 1.5,
            f"({a} {make.pick('<<', '>>')} {make.pick('1', '4u', '20', '31')})": 1.5,
            f"{make.rng.choice('-~!')}({a})": 2,
            f"({a} ? {b} : {c})": 1,
        }
    )


def conditions(make):
    """Which branch of an `#if` is compiled."""
    head = [f"#define A_@ {arithmetic(make, 1)}", "#define EMPTY_@", "#define TWICE_@(x) x * 2"]
    names = ["A_@", "UNKNOWN_@", "defined(A_@)", "defined EMPTY_@", "defined(UNKNOWN_@)", "TWICE_@(1 + 2)"]
    names += ["__HLSL_VERSION", "__SHADER_TARGET_MINOR", "defined(__HLSL_ENABLE_16_BIT)", "'A'", "1ULL"]

    def test():
        value = arithmetic(make, 2, names)
        return make.pick(value, f"({value}) < 0", f"({value}) > 2", f"({value}) & 2")

    def branches():
        result = make.result()
        first = make.weighted({f"#if {test()}": 8, "#ifdef EMPTY_@": 1, "#ifndef A_@": 1})
        second = optional(f"#elif {test()}\n{result} = 2;")
        return optional(lines([first, f"{result} = 1;", second, "#else", f"{result} = 3;", "#endif"]))

    return head, [branches(), optional("#undef A_@") if make.chance(0.2) else "", branches()]


def macros(make):
    """What macros expand to: arguments, pasting, rescanning and redefinition."""
    a, b = (arithmetic(make, 1, ["ints[5]", "ints[6]", "uints[4]"]) for _ in range(2))
    cat = "#define CAT_@(x, y) x##y\n#define JOIN_@(x, y) CAT_@(x, y)"
    halves = make.pick("4294967, 295", "21474, 83648", "0xFF00, 0000")
    definitions, use = make.pick(
        (f"#define M_@(x, y) x {make.rng.choice(_OPERATORS)} y", f"M_@({a}, M_@({b}, 2)) * 3"),
        (f"#define M_@ {a}", "-M_@ * M_@"),
        (f"#define M_@ ({a})\n#define N_@ M_@\n#undef M_@\n#define M_@ ({b})", "N_@"),
        (f"#define M_@(x) \\\n  (x /* once */ + \\\n  {a}) // twice", f"M_@({b})"),
        (cat, f"CAT_@({make.pick('1, 2', '0x, FF', '1, u', ', 7', '7, ', '1., 5', '1e, 2', '0, 17')}) - 20"),
        (cat, f"ints[5] CAT_@({make.pick('<, <', '>, >', '<, =', '&, &', '!, =')}) 2"),
        (cat, f"CAT_@({halves}) {make.pick('>', '&', '/')} ints[5]"),
        (f"{cat}\n#define N_@ 2\nstatic int k2_@ = 5;",
         "JOIN_@(JOIN_@(k, N_@), _@) + JOIN_@(float, N_@)(1, 2).y"),
        (cat, f"(CAT_@({make.pick('ha, lf', 'u, int', 'min16, float', 'dw, ord')}))3 / 2"),
        ("static int self_@ = 3;\n#define self_@ (self_@ + 1)\n#define ID_@(x) x", "ID_@(ID_@(self_@)) * 2"),
        ("static int p_@ = 1, q_@ = 2;\n#define p_@ q_@ * 3\n#define q_@ p_@ + 5", "p_@ * 100 + q_@"),
        ("int f_@(int x) { return x + 1; }\n#define f_@(x) f_@(x * 2)", "f_@(f_@(3)) + (f_@)(10)"),
        ("#define G_@(x) (x + 1)\n#define M_@ G_@\n#define APPLY_@(f, x) f(x)",
         f"M_@({a}) * APPLY_@(M_@, 2)"),
        ("#define SUM_@(...) dot(int3(__VA_ARGS__), int3(1, 10, 100))", "SUM_@(1, int2(ints[3], 3))"),
        ("#define SECOND_@(x, y, ...) y\n#define M_@(...) SECOND_@(__VA_ARGS__, 9, 8)",
         make.pick("M_@(1)", "M_@(1, 2)")),
        ("#define MINUS_@ -\n#define NEGATED_@(x) -x",
         make.pick("5 -MINUS_@ ints[3]", "NEGATED_@(-ints[3])")),
        ("#define HAS_@ defined(M_@)\n#define M_@\n#if HAS_@\n#define K_@ 1\n#else\n#define K_@ 2\n#endif",
         "K_@"),
        ("#define M_@ (x_@)\n#define NONE_@()\nstatic int x_@ = 4;", "M_@ NONE_@() * NONE_@( ) 2"),
        ("#define M_@(x, ...) max(x, ##__VA_ARGS__)\n#define N_@(x, ...) abs(x, ##__VA_ARGS__)",
         f"M_@(1, {a}) + N_@(-2)"),
        ("#define M_@ 1\n#define M_@ 2\n # /* */ define N_@ M_@ /* a\n */ + 3", "N_@ * 2"),
        ("#define HERE_@ __LINE__\nstatic const int line_@ = HERE_@;\n", "HERE_@ - line_@"),
        ("#define M_@(x) (x ? 2 : 3)\n#if 0\n#undef M_@\n#if ( nonsense\n#else\n#endif\n#endif", f"M_@({a})"),
    )  # fmt: skip
    return [definitions], [f"{make.result('Float')} = {use};"]
