"""The subjects that a random case may be about. Each gives its global declarations and its statements."""

import math

from tests.support.hlsl_programs import preprocessor
from tests.support.hlsl_programs.expressions import Function, Variable
from tests.support.hlsl_programs.values import (
    FLOATS,
    INTEGERS,
    PRIMARY,
    common,
    converted,
    listed,
    operand,
    optional,
    stored,
    type_name,
    within,
)

_ODD_LITERALS = [
    "0b101",
    "09.5",
    "1.e1",
    "1e+1f",
    "5.f",
    "1.#INF",
    "1.xx.y",
    "1.5.xx.y",
    "0.5f.x",
    "3u.xx.y",
    "1.r",
]
_ODD_LITERALS += ["0xFu", "0x1f", "0x1E", "7lu", "037777777777", r"'\x41'", r"'\377'", r"'\0'", "'ab'", "00"]


def expression(make):
    """Operators, conversions and intrinsics on variables of mixed types."""
    make.literals = make.pick(0, 0.2, 0.5)
    body = [make.declarations(make.rng.randint(0, 3))]
    return [], body + [make.show(make.expression(make.shape(0), make.pick(1, 2, 2, 3))) for _ in range(2)]


def one_type(make):
    """The same without mixing, so that the operations themselves are tested."""
    make.literals, make.scalars = 0, [make.scalar({*INTEGERS, *FLOATS} - {"bool"})]
    make.scalars += ["int"] * (make.scalars[0] in FLOATS)
    body = [make.declaration(make.scalars[0], depth=0) for _ in range(2)]
    return [], body + [make.show(make.expression(make.shape(), 2)) for _ in range(2)]


def literals(make):
    """Expressions that the compiler folds."""
    make.literals = make.pick(1, 1, 0.8)
    return [], [
        make.show(make.expression(make.pick((), (), make.shape(0)), make.pick(1, 2, 2))) for _ in range(3)
    ]


def chosen_literals(make):
    """Literals that an input chooses between, so that their type is open though nothing can be folded."""
    floats = make.pick(0, 0, 0.5)

    def chosen():
        first, second = (make.literal(floats) for _ in range(2))
        test = make.pick("ints[0]", "ints[1]", "uints[2] > 1")
        return converted(f"({test} ? {first} : {second})", common(first, second), (), [first, second])

    make.variables += [Variable(chosen(), False) for _ in range(2)]
    make.literals = 0.45
    return [], [make.show(make.expression(make.pick((), (), (), (2,)), make.pick(1, 1, 2))) for _ in range(2)]


def constants(make):
    """Constants as globals, array lengths and case labels."""
    make.literals = make.pick(1, 1, 0.5)
    head = [make.declaration(name=f"{make.name('C')}_@", prefix="static const ", depth=2) for _ in range(2)]
    body = [make.declaration(prefix=make.pick("static const ", "static ", "const "))]
    make.literals = 0.5
    body += [make.show(make.expression(make.shape(0), 2)), make.show(make.leaf(()))]
    size = preprocessor.arithmetic(make, 2)
    use = make.pick(
        f"{{ int a[(({size}) & 3) + 1] = (int[(({size}) & 3) + 1])0; {make.result()} = sizeof(a); }}",
        f"switch (ints[3]) {{ case ({size}) & 2: {make.result()} = 1; break; default: break; }}",
        f"{{ static const int k = {size}; {make.result()} = k; }}",
    )
    return head, [*body, optional(use)]


def precision(make):
    """Numbers that a float cannot hold. One rounding is defined, so nothing computes on with its result."""
    value = make.pick("0.1", "0.3", "1e-10", "16777217.0", "3.14159265358979", "0.99999999", "1e10")
    big = make.pick("1.0", "16777216.0", "1e8", "1")
    suffix = make.pick("", "", "f")
    other = make.input(make.scalar({"int", "uint", "float", "double", "int64_t"})).text
    wide = "Double" if make.dialect.types_64bit else "Float"
    forms = [
        ("Near", f"({big} + {value}{suffix} - {big}) / {value}"),
        ("Near", make.pick("1e30 * 1e30 / 1e58", "1e-30 * 1e-30 * 1e60", "1 / 3.0", "1e39 / 1e38")),
        ("Float", make.pick("(half)2049 - 2048", "2049.0h - 2048", "(float)16777217 - 16777216", "0.1h")),
        (
            "Float",
            f"{make.pick(*_ODD_LITERALS)} {make.pick('-', '*', '<')} {make.pick('2', 'ints[2]', 'uints[2]')}",
        ),
        ("Int", make.pick("0.1 + 0.2 == 0.3", "0.1f == 0.1", "(int)0.99999999", "(int)16777217.0")),
        ("Int", f"{other} {make.pick('<', '==', '>=')} {make.pick('', '-')}{value}{suffix}"),
        (wide, f"{other} {make.pick('+', '*')} {value}{suffix}"),
        (wide, make.pick(value + suffix, other, f"(float){other}")),
        ("Uint", f"asuint({make.pick(value + suffix, '-1', '1', '1.0', f'(float){other}')})"),
        ("Float", f"asfloat({make.pick('0x3F800000', '0xC0200000', '1065353216u', 'uints[4] << 27')})"),
        ("Float", f"f16tof32({make.pick('0x3C00', '0x1C000', 'uints[8] + 0x4100', '0xB800 + ints[7]')})"),
    ]
    return [], [optional(f"{make.result(buffer)} = {text};") for buffer, text in make.rng.sample(forms, 2)]


def not_a_number(make):
    """Tests of NaN and infinity."""
    a, b = (make.pick("special[0]", "special[0]", "special[1]", "-special[1]", "floats[3]") for _ in range(2))
    test = f"{a} {make.pick('<', '>=', '==', '!=')} {b}"
    forms = [test, f"!({test})", f"{test} ? 3 : 4", f"!{a}", f"(bool){a}", f"any(float2({a}, 0))"]
    forms += [f"all(float2({a}, {b}) != float2(1, 2))", f"{make.pick('isnan', 'isinf', 'isfinite')}({a})"]
    forms += [f"{make.pick('min', 'max')}({a}, floats[4]) == 1.5"]
    return [], [optional(f"{make.result()} = {form};") for form in make.rng.sample(forms, 3)]


def approximate(make):
    """The intrinsics that round, away from where they are undefined or sensitive."""
    shape = make.pick((), (), (3,), (2, 2))
    scalar = make.pick("float", "float", "int", "uint")
    a, b = (operand(within(make.typed(scalar, shape, 0), 4, 2), PRIMARY) for _ in range(2))
    u, v = (operand(within(make.typed(make.pick("float", scalar), (3,), 0), 4, 2), PRIMARY) for _ in range(2))
    forms = [
        f"{name}({a})"
        for name in ["sin", "cos", "atan", "sinh", "cosh", "tanh", "exp", "exp2", "degrees", "radians"]
    ]
    forms += [f"{name}({a} + 5)" for name in ["sqrt", "rsqrt", "log", "log2", "log10", "rcp"]]
    forms += [f"{name}({a} * 0.125)" for name in ("asin", "acos", "tan")]
    forms += [f"pow({a} + 5, {make.pick(b, '2', '0.5')})", f"atan2({a}, {b} + 5)", f"smoothstep(-5, 6, {a})"]
    forms += [
        f"{a} / ({b} + 5.0)",
        f"fmod({a} + 0.1, 1.5)",
        f"({a} + 0.1) % -1.5",
        f"modf({a} * 1.1 + 0.01, whole)",
    ]
    forms += [f"frexp({a} + 0.1, whole)"]
    forms = [f"{type_name('float', shape)} whole = 0, r = {form}; r += 3 * whole;" for form in forms]
    store = f"{make.result('Near')} = r{'[1]' * len(shape)};"
    vectors = [f"length({u})", f"distance({u}, {v})", f"normalize({u} + 5)", f"reflect({u}, {v})"]
    vectors += [f"refract(normalize({u} + 5), float3(0, -1, 0), 0.5)", f"faceforward({u}, {v}, {u}.zxy)"]
    vectors += [f"lit({u}.x, {u}.y, {v}.z).xyz", f"dst({u}.xyzx, {v}.xyzz).yzw", f"length({u}.x)"]
    vectors += [f"D3DCOLORtoUBYTE4(saturate({u}.xyzx * 0.25)).xyz", f"normalize({u}.x + 5.0)"]
    vectors = [f"float3 r = {form};" for form in vectors] + [f"float3 r = 0; sincos({u}.x, r.y, r.z);"]
    return [], [
        optional(f"{{ {make.rng.choice(forms)} {store} }}"),
        optional(f"{{ {make.rng.choice(vectors)} {make.result('Near')} = r.y + 3 * r.z; }}"),
    ]


def rare_intrinsics(make):
    """Intrinsics for bits, packed numbers and waves. The wave has one lane."""
    a, b = (operand(make.typed("uint", (), 0)) for _ in range(2))
    vector = operand(make.typed(make.pick("int", "uint"), (4,), 0), PRIMARY)
    small = operand(within(make.expression((), 1), 32, 2), PRIMARY)
    anything = operand(make.integer((), 1))
    forms = [f"dot4add_{sign}8packed({a}, {b}, {anything})" for sign in "iu"]
    forms += [f"unpack_{kind}({a}).{make.pick(*'xyzw')}" for kind in ("s8s32", "u8u32")]
    forms += [f"(uint)pack_{kind}({vector})" for kind in ("s8", "u8")]
    forms += [f"(uint)pack_clamp_{sign}8((int4){vector})" for sign in "su"]
    waves = [
        "ActiveSum",
        "ActiveProduct",
        "ActiveMin",
        "ActiveMax",
        "ReadLaneFirst",
        "PrefixSum",
        "ActiveAllEqual",
    ]
    forms += [f"Wave{name}({small}) - 40" for name in waves] + [f"WaveReadLaneAt({small}, 0) - 40"]
    forms += [f"Wave{name}({anything}) - 2" for name in ("ActiveCountBits", "ActiveAnyTrue")]
    forms += [f"WaveActiveBitOr({a}) - 2"]
    forms += [f"NonUniformResourceIndex({a}) - 2", f"bytes.Load({anything} & 12) - 0x50000000"]
    forms += ["bytes.Load2(4).y >> 20", "bytes.Load<int>(8) - 0x50000000", f"f16tof32(f32tof16({small}))"]
    if make.dialect.types_64bit:
        forms += [f"asdouble({a}, 0x40200000u)", f"fma(doubles[2], doubles[4], (double){small})"]
    if make.dialect.types_16bit:
        forms += [
            f"asuint16((half)floats[6]) - {small}",
            "asint16((half)floats[6])",
            "asfloat16((uint16_t)0x4100)",
        ]
        forms += [f"dot2add(half2({small}, 1), half2(2, floats[3]), 1)", f"unpack_s8s16({a}).w"]
    return [], [optional(f"{make.result('Float')} = {form};") for form in make.rng.sample(forms, 2)]


def syntax(make):
    """The less common ways to write a declaration or an expression."""
    scalar, other, constant = make.scalar(), make.scalar(), make.pick("int", "uint", "float", "bool")
    body = [make.declaration(depth=0)]
    a, b = (operand(within(make.expression((), 1), 16, 1, signed=False), PRIMARY) for _ in range(2))
    head, statements, value = make.pick(
        ("", f"{scalar} x = {a}, y[2] = {{ x, {b} }}, z = y[1];", "x - z"),
        ("", f"{scalar} x; {other} y; x = y = {a};", "x - 20"),
        ("", f"{scalar} x = {a}; {other} y = 1; int z = (y += 2, x), w = (z, y);", "z - w"),
        ("", f"int x = {a}, y = 2; x += y *= x -= 3;", "x * 100 + y"),
        ("", f"int x = {a}, y = {b}; int z = x+++y, w = x---y;", "z * 100 - -w"),
        ("", f"int x = 0, y = 0; for (x = 1, y = {a}; x < 4; x++, y += 2);", "x - y"),
        ("", f"int x = 1; if ({a}) if ({b}) x = 2; else x = 3;", "x"),
        ("", f"precise float x = {a} * {b} + 1;", "x"),
        ("", f"{scalar}1 x = {a}; {other}1 y = {b};", "x.x - y[0] + x.xx.y"),
        ("", f"vector x = {a}; matrix y = {b};", "x.w - y[3][3]"),
        ("", f"unsigned int x = {a}; unsigned int2 y = {b}; {scalar} const z = 1;", "x - y.y - z"),
        ("", f"snorm float x = {a}; unorm float2 y = {b};", "x - y.y"),
        ("", f"struct {{ {scalar} m; }} x = {{ {a} }}; {other} y = {{ {b} }};", "x.m - y"),
        ("", f"enum {{ P = 3, Q }}; {scalar} x = {a};", "x - Q"),
        ("", f"{scalar} x = {a}; {scalar} sample = 2, half_ = 4;", "(x) - (sample) * (half_)"),
        (f"typedef {scalar} T_@, U_@[2];", f"U_@ x = {{ {a}, 3 }};", f"(T_@)+{b} - T_@(x[0])"),
        (f"typedef vector<{scalar}, 1 + 1> T_@;", f"T_@ x = T_@({a}, {b});", "x.x - x.y"),
        (f"using T_@ = {scalar};", f"T_@ x = {a};", "x - 20"),
        (f"static {scalar} x_@, y_@[2]; static struct {{ {other}2 m; }} z_@;",
         f"x_@ = {a};", "x_@ - y_@[1] - z_@.m.y"),
        (f"groupshared {scalar} x_@[2];", f"x_@[1] = {a}; GroupMemoryBarrierWithGroupSync();", "x_@[1] - 20"),
        (f"[[vk::constant_id(@)]] const {constant} x_@ = 3;", "", f"x_@ - {a}"),
        (f"{scalar} f_@({other} p = 2.5, float2 q = 1) {{ return p + q.y; }}", "", f"f_@() - f_@({a})"),
        (f"inline {scalar} f_@(const {other} p, uniform int q) {{ return p + q; }}", "", f"f_@({a}, 2) - 30"),
        (f"void f_@(in out {scalar} p) {{ p = 3; }}", f"{scalar} x = {a}; f_@(x);", "x"),
        (f"void f_@(out {scalar} p) {{ p = 2.5; }}", f"{other} x; f_@(x);", "x - 20"),
        (f"{scalar} f_@(StructuredBuffer<int> p) {{ return p[6]; }}", "", f"f_@(ints) - {a}"),
        (f"class K_@ {{ {scalar} m; {other} get() {{ return this.m; }} }};",
         f"K_@ x; x.m = {a};", "x.get() - 20"),
        (f"struct K_@ {{ static const {scalar} m = 2.5; static int n; }}; static int K_@::n = 4;",
         "", "K_@::m - K_@::n"),
    )  # fmt: skip
    return [head], [*body, statements, f"{make.result('Float')} = {value};"]


def matrices(make):
    """Matrices: their products, elements, swizzles and conversions."""
    make.scalars = make.pick(["float"] * 8 + ["int"], make.scalars)
    shape = make.shape(1)
    order = make.pick("", "", "row_major ", "column_major ")
    body = [make.declaration(shape=shape, prefix=order, depth=0), make.declaration(shape=shape[1:], depth=0)]
    body += [
        make.statement(0),
        make.show(make.expression(make.pick(shape, shape, shape[1:], shape[::-1]), 1)),
    ]
    return [], [*body, make.show_variables(1)]


def assignments(make):
    """Assignments of every kind, to variables, elements and swizzles."""
    body = [make.declaration(depth=0) for _ in range(2)]
    return [], [*body, make.statement(0), make.statement(0), make.show_variables(3)]


def control_flow(make):
    """Branches, loops, switches and nested scopes."""
    body = [make.declaration(make.pick("int", "uint", None), make.pick((), None), depth=0) for _ in range(2)]
    return [], [*body, make.statement(2), make.statement(1), make.show_variables()]


def side_effects(make):
    """The order in which an expression changes variables and reads them."""
    make.scalars = ["int", "int", "uint", "float"]
    head = [make.declaration("int", (), name="g_@", prefix="static ", depth=0, length=0)]
    if make.chance(0.6):
        head.append(optional("int next_@() { g_@ = g_@ * 3 + 1; return g_@; }", "next_@"))
        make.functions.append(Function(stored("next_@", "int"), []))
    if make.chance(0.3):
        head.append(make.function(statements=0))
    body = [
        make.declaration("int", make.pick((), (), (2,)), depth=0, length=make.pick(0, 0, 4)) for _ in range(2)
    ]
    make.effects = make.pick(0, 8, 20) if make.functions else 15
    body.append(make.pick(make.statement(0), make.show(make.expression(make.shape(0), 2))))
    body.append(make.pick("", make.show(make.branching(make.pick((), (), (2,)), 1))))
    make.effects = 0
    return head, [*body, make.show_variables(6)]


def evaluation_order(make):
    """Each place where two operands meet, of which one may change what the other reads."""
    head = [
        "static int g_@ = ints[3];",
        optional("int next_@() { return g_@ = g_@ * 3 + 1; }", "next_@"),
        optional("int bump_@(inout int p) { return p += 2; }", "bump_@"),
        optional("int both_@(int p, int q) { return p * 100 + q; }", "both_@"),
        optional("int set_@(inout int p, int q) { p += q; return g_@; }", "set_@"),
        optional("int2 pair_@() { return int2(++g_@, 7); }", "pair_@"),
    ]
    local, global_ = ["k", "k++", "++k", "(k = 7)", "bump_@(k)"], ["g_@", "next_@()", "pair_@().x", "g_@--"]
    terms = make.pick(local, global_, local + global_)
    x, y = make.rng.choice(terms), make.rng.choice([*terms, "ints[4]"])
    x, y = make.pick((x, y), (y, x))
    test, target = make.pick("ints[0]", "ints[1]", "k > 1"), make.pick("k", "g_@")
    values = [f"{x} {operator} {y}" for operator in ("-", "<<", "<", "&&", "||")]
    values += [f"{name}({x}, {y})" for name in ("both_@", "min", "mul", "step")]
    values += [f"{test} ? {x} : {y}"] * 3 + [f"{x} ? {y} : 0", f"({x}, {y})", f"({test} && {x})"]
    values += [f"dot(int2({x}, {y}), int2(100, 1))", f"int4(1, 2, {x}, 4)[{y} & 3]", f"a[{x} & 3] - {y}"]
    values += [f"set_@({target}, {x})", f"set_@(a[{x} & 3], {y})", f"dot(({x}).xx + {y}, 1)"]
    values += [f"dot((int2){x}, 1)", f"sizeof({x})", f"mad({x}, 10, {y})", f"lerp({x}, {y}, 2)"]
    values += [f"select({test}, {x}, {y})"] * (make.dialect.version >= 2021)
    statements = [f"a[{x} & 3] {operator}= {y};" for operator in ("", "+")]
    statements += [f"v[{x} & 3] = {y};", f"v[{x} & 3]++;", f"a[{x} & 3] *= 1.5;", f"v.zx += {x};"]
    statements += [f"{target} {operator}= {x};" for operator in ("", "-", "*")]
    statements += [
        f"int b[2] = {{ {x}, {y} }}; r = b[0] * 100 + b[1];",
        f"v = {x};",
        "v = int4(pair_@(), pair_@());",
    ]
    statements += [f"float2x2 m = 1; m[{x} & 1][{y} & 1] = 5; v = int4(m[0], m[1]);"]
    statements += [f"switch ({x}) {{ case 1: r = {y}; break; case 2: r = 5; break; default: r = 6; break; }}"]
    statement = make.pick(f"r = {make.rng.choice(values)};", make.rng.choice(statements))
    shown = ["r", "k", "g_@", "dot(v, int4(1, 10, 100, 1000))", "a[0] + a[1] * 10 + a[2] * 100 + a[3] * 1000"]
    body = ["int r = 0, k = ints[1], a[4] = { 1, 2, 3, 4 };", "int4 v = int4(5, 6, 7, 8);", statement]
    return head, body + [optional(f"{make.result()} = {value};") for value in shown]


def functions(make):
    """Parameters of each direction, also for the same variable twice or for a global."""
    head = [make.declaration(name="g_@", prefix="static ", depth=0, length=0)]
    like = [make.variables[0].value]
    head += [
        make.function(("in", "in", "out", "inout", "inout"), like=like) for _ in range(make.pick(1, 1, 2))
    ]
    body = [make.declaration(*like[0][1:3], depth=0)]
    if call := make.call(make.functions[-1], 1):
        body.append(make.show(call))
    return head, [*body, make.statement(0), make.show_variables(3)]


def overloads(make):
    """Which overload a call takes, of those before it."""
    count = make.pick(1, 1, 2)
    shapes = make.pick([()], [()], [(), (2,), (3,)], [(3,)])
    scalars = [scalar for scalar in make.scalars if scalar != "half" or make.dialect.types_16bit]
    signatures = [
        tuple((make.rng.choice(scalars), make.rng.choice(shapes)) for _ in range(count)) for _ in range(4)
    ]
    signatures = list(dict.fromkeys(signatures))
    head = []
    for at, signature in enumerate(signatures):
        parameters = ", ".join(f"{type_name(*kind)} p{n}" for n, kind in enumerate(signature))
        default = ", int more = 10" if make.chance(0.15) else ""
        head.append(
            optional(f"int pick_@({parameters}{default}) {{ return {at + 1}{' + more' * bool(default)}; }}")
        )

    def call():
        """The overloads read no parameter, so any conversion will do."""
        arguments = [
            make.typed(scalar, shape, 0) if make.chance(0.4) else make.expression(shape, make.pick(0, 0, 1))
            for scalar, shape in make.rng.choice(signatures)
        ]
        return f"pick_@({listed(arguments)})"

    body = [optional(f"{make.result()} = {call()};")]
    if make.chance(0.3):
        head.insert(
            make.rng.randint(1, len(head)), optional(f"int early_@() {{ return {call()}; }}", "early_@")
        )
        body.append(optional(f"{make.result()} = early_@();"))
    return head, body


def scopes(make):
    """Which declaration a name means, among globals, namespaces, members, parameters and loops."""
    use = make.pick("x_@", "x_@", "get_@()")
    inner = "static const int x_@ = 2;" if use == "x_@" else "int get_@() { return 2; }"
    member = "static const int x_@ = 3;" if use == "x_@" else "static int get_@() { return 3; }"
    head = [f"static {make.pick('', 'const ')}int x_@ = 1;", "int get_@() { return 1; }"]

    def shuffled(*parts):
        return " ".join(make.rng.sample(parts, len(parts)))

    reader = f"int use() {{ return {use}; }}"
    nested = f"namespace M {{ {shuffled(reader, inner.replace('2', '4'))} }}"
    loop = f"for (int x_@ = 7; x_@ < 9; x_@++) {{ sum += {use}; }}"
    declared, value = make.pick(
        (f"namespace N_@ {{ {shuffled(reader, inner)} }}", "N_@::use()"),
        (f"namespace N_@ {{ {shuffled(nested, inner)} }}", "N_@::M::use()"),
        (f"namespace N_@ {{ {reader} }} namespace N_@ {{ {inner} }}", "N_@::use()"),
        (f"namespace N_@ {{ {inner} int use() {{ return ::{use} * 10 + {use}; }} }}", "N_@::use()"),
        (f"struct S_@ {{ {shuffled('static ' + reader, member)} }};", "S_@::use()"),
        (f"struct B_@ {{ {member} }}; struct S_@ : B_@ {{ static {reader} }};", "S_@::use()"),
        (f"int use_@() {{ int sum = {use}; int x_@ = 5; return sum * 10 + {use}; }}", "use_@()"),
        (f"int use_@() {{ int sum = {use}, x_@ = sum + 5, y = x_@; return sum * 10 + y; }}", "use_@()"),
        (f"int use_@(int x_@ = 6) {{ {{ int x_@ = 5; }} return {use}; }}", make.pick("use_@()", "use_@(8)")),
        (f"int use_@(int y = {use}) {{ return y; }}", "use_@()"),
        (f"int use_@() {{ int sum = 0; {loop} return sum * 10 + {use}; }}", "use_@()"),
        (f"int use_@() {{ int sum = 0; {loop} {loop} return sum; }}", "use_@()"),
        (f"int use_@() {{ if (int x_@ = ints[6]) return {use}; return 0; }}", "use_@()"),
        (f"int use_@(int y) {{ static int kept = {make.pick(use, 'y', 'ints[4]')}; return kept += y; }}",
         "use_@(ints[6]) * 0 + use_@(1)"),
        ("int use_@() { static int calls; return ++calls; }", "use_@() + use_@()"),
        ("static int a_@ = ints[6], b_@ = a_@++ * 2; static int c_@ = a_@;", "b_@ * 100 + c_@ * 10 + a_@"),
        ("typedef int T_@; int use_@() { T_@ a = -1; typedef uint T_@; T_@ b = -1; "
         "return (a < 0) + 2 * (b < 0); }", "use_@()"),
        (f"int use_@(); int first_@() {{ return use_@(); }} int use_@() {{ return {use}; }}", "first_@()"),
        (f"namespace N_@ {{ {inner} }} namespace U_@ {{ using N_@::{use.strip('()')}; {reader} }}",
         "U_@::use()"),
        ("namespace N_@ { int get_@(float y) { return 2; } int use() { return get_@(1); } } "
         "int get_@(int y) { return 3; }", "N_@::use()"),
        ("int get_@(int y) { return 3; } "
         "namespace N_@ { int get_@(float y) { return 2; } int use() { return get_@(ints[1]); } }",
         "N_@::use()"),
        ("int get_@(int y) { return 3; } struct S_@ { static int get_@(float y) { return 2; } "
         "static int use() { return get_@(ints[1]); } };", "S_@::use()"),
    )  # fmt: skip
    return [*map(optional, head), declared], [f"{make.result()} = {value};"]


def _struct(make, name, inner=None, *, orders=False):
    """Returns a struct's definition without its end, and its numeric members, those of `inner` included.

    `inner` is the name and the members of a struct that it may hold or derive from.
    """
    texts, members, base = [], [], ""
    if inner and make.chance(0.25):
        base, members = f" : {inner[0]}", list(inner[1])
    for _ in range(make.rng.randint(1, 3)):
        member = make.name("m")
        if inner and make.chance(0.4):
            texts.append(f"{inner[0]} {member};")
            members += [
                part._replace(value=part.value._replace(text=f"{member}.{part.value.text}"))
                for part in inner[1]
            ]
            continue
        shape = make.shape(0.15 if orders else 0.05)
        value = stored(member, make.component(shape), shape)
        length = 2 * (math.prod(value.shape) < 4 and make.chance(0.2))
        order = make.pick("", "row_major ", "column_major ") if value.shape[1:] else ""
        texts.append(f"{order}{type_name(*value[1:3])} {member}{'[2]' * bool(length)};")
        members.append(Variable(value, length=length))
    return f"struct {name}{base} {{ {' '.join(texts)}", members


def _components(members):
    """Returns the scalar type of each component of these members, in order."""
    return [
        value.scalar for value, _, length in members for _ in range(math.prod(value.shape) * (length or 1))
    ]


def _members_of(variable, members):
    return [
        part._replace(value=part.value._replace(text=f"{variable}.{part.value.text}")) for part in members
    ]


def structs(make):
    """Structs: initializer lists, casts, copies, bases, methods and operators."""
    first, inner = _struct(make, "A_@")
    second, members = _struct(make, "S_@", ("A_@", inner))
    method = []
    if make.chance(0.4):
        with make.scope():
            is_writable = make.chance(0.15)
            make.variables += [member._replace(is_writable=is_writable) for member in members]
            method = [make.function(name="method", statements=1)]
        called = make.functions.pop()
    head = [f"{first} }};", second, *method, "};"]
    values = make.initializer_list(_components(members), 0)
    filler = within(make.leaf(()), 16, 2, signed=False)
    body = [f"S_@ s = {make.weighted({values: 8, '(S_@)0': 2, f'(S_@){operand(filler, PRIMARY)}': 0.4})};"]
    make.variables += _members_of("s", members)
    if method:
        make.functions.append(called._replace(result=called.result._replace(text=f"s.{called.result.text}")))
        body.append(make.show(make.call(make.functions[0], 0)))
    match make.pick("copy", "by value", "array", "flattened", "operator", "base", "size", "cast", None):
        case "size":
            body.append(optional(f"{make.result()} = sizeof({make.pick('s', 'S_@', 'A_@')});"))
        case "cast":
            head.append(f"struct T_@ {{ {make.pick('int', 'float')} first; }};")
            body.append(optional(f"{make.result('Float')} = ((T_@)s).first;"))
        case "copy":
            body.append(f"S_@ t = {make.pick('s', '{ s }', '(S_@)s')};")
            make.variables += _members_of("t", members)
        case "by value":
            with make.scope():
                make.variables, make.functions = _members_of("p", members), []
                direction = make.pick("", "inout ")
                head.append(f"S_@ changed_@({direction}S_@ p) {{ {make.statement(0)} return p; }}")
            body.append("S_@ t = changed_@(s);")
            make.variables += _members_of("t", members)
        case "array" if " : " not in second:  # DXC fails on a list of derived structs, or crashes.
            body.append(f"S_@ t[2] = {{ (S_@)0, {make.pick('s', values)} }};")
            make.variables += _members_of(f"t[ints[{make.pick(0, 1, 1)}]]", members)
        case "flattened":
            length = len(_components(members))
            body.append(f"float t[{length}] = {make.pick('{ s }', '{ s }', f'(float[{length}])s')};")
            body += [optional(f"{make.result('Float')} = t[{at}];") for at in range(length)[-3:]]
        case "operator" if make.dialect.version >= 2021:
            symbol = make.pick("+", "*", "<", "==", "[]", "()")
            head.append(f"struct O_@ {{ int k; int operator{symbol}(int y) {{ return k * 10 + y; }} }};")
            use = f"o{symbol[0]}ints[4]{symbol[1]}" if symbol in ("[]", "()") else f"o {symbol} ints[4]"
            body.append(optional(f"{{ O_@ o = {{ ints[6] }}; {make.result()} = {use}; }}"))
        case "base" if " : " in second:
            body.append(f"A_@ t = {make.pick('s', '(A_@)s')};")
            make.variables += _members_of("t", inner)
    return head, [*body, make.statement(0), make.show_variables(3)]


def bit_fields(make):
    """Bit fields, signed and unsigned, that are read, written and overflowed."""
    scalar = make.pick("int", "uint")
    if make.dialect.version < 2021:
        return expression(make)
    widths = [make.pick(1, 3, 8, 13, 31, 32) for _ in range(3)]
    head = [f"struct S_@ {{ {' '.join(f'{scalar} b{at} : {width};' for at, width in enumerate(widths))} }};"]
    body = [f"S_@ s = {make.pick('(S_@)0', make.initializer_list([scalar] * 3, 0))};"]
    make.variables += [Variable(stored(f"s.b{at}", scalar)) for at in range(3)]
    return head, [*body, make.statement(0), make.show(make.expression((), 1)), make.show_variables(2)]


def enums(make):
    """Enumerators' values, and their types in arithmetic."""
    base = make.pick("", "", "", " : int", " : uint")
    scoped = make.chance(0.2)
    values = ["", "", " = 5", " = 1 << 4", " = 2u", " = 0x7FFFFFF0"]
    values += [" = -3"] * (base != " : uint") + [" = 0x80000000"] * (
        base == " : uint" or not (base or scoped)
    )
    names = [f"{letter}_@" for letter in "ABC"]
    first, last = (make.rng.choice(values) for _ in range(2))
    middle = make.pick("", "", " = A_@ + 2")
    head = [f"enum {'class ' * scoped}E_@{base} {{ A_@{first}, B_@{middle}, C_@{last} }};"]
    names = [f"E_@::{name}" if scoped or make.chance(0.3) else name for name in names]
    body = [f"E_@ e = {make.pick(*names, '(E_@)ints[3]', f'ints[1] ? {names[0]} : {names[2]}')};"]
    for name in [*names, "e"]:
        text = f"(({make.pick('int', 'uint')}){name})" if scoped or make.chance(0.2) else name
        make.variables.append(Variable(stored(text, "int"), False))
    body.append(optional(f"switch (e) {{ case {names[1]}: {make.result()} = 1; break; default: break; }}"))
    return head, [*body, make.show(make.place((), 0)), make.show(make.expression((), make.pick(1, 2)))]


def arrays(make):
    """Arrays of one and two dimensions: lists, copies, casts and parameters."""
    scalar, shape = make.scalar(), make.pick((), (), (2,))
    kind, count = type_name(scalar, shape), math.prod(shape)
    rows = [make.initializer_list([scalar] * 2 * count, 0) for _ in range(2)]
    values = make.pick(f"{{ {', '.join(rows)} }}", make.initializer_list([scalar] * 4 * count, 0))
    head, body = [], [f"{kind} a[2][2] = {values};"]
    make.variables += [Variable(stored(f"a[{at}]", scalar, shape), length=2) for at in ("0", "ints[1]")]
    match make.pick("row", "parameter", "flat", "vector"):
        case "row":
            body.append(f"{kind} b[2] = a[1]; {make.pick('', 'a[0] = b;')}")
            make.variables.append(Variable(stored("b", scalar, shape), length=2))
        case "parameter":
            direction = make.pick("", "inout ")
            head.append(f"void swap_@({direction}{kind} p[2], {kind} q[2]) {{ p[0] = q[1]; p[1] = q[0]; }}")
            body.append(f"swap_@(a[0], a[{make.pick(0, 1)}]);")
        case "flat":
            body.append(f"{kind} b[4] = {make.pick('{ a }', '{ a[1], a[0] }', f'({kind}[4])a')};")
            make.variables.append(Variable(stored("b", scalar, shape), length=4))
        case "vector":
            vector = type_name(scalar, (2 * count,))
            body.append(f"{vector} b = {make.pick('{ a[1] }', f'({vector})a[1]', f'{vector}(a[1])')};")
            make.variables.append(Variable(stored("b", scalar, (2 * count,))))
    return head, [*body, make.statement(0), make.show_variables(3)]


def buffers(make):
    """Structs in raw, structured and constant buffers, whose layout decides which numbers are read."""
    form = make.pick("store", "written", "written", "load", "structured", "constant")
    if form not in ("store", "written"):
        make.scalars = ["float"] * 4 + ["int", "uint"]
    first, inner = _struct(make, "A_@", orders=True)
    second, members = _struct(make, "S_@", ("A_@", inner), orders=True)
    head = [f"{first} }};", f"{second} }};"]
    if form in ("store", "written"):
        numbers = ", ".join(map(str, range(1, len(_components(members)) + 1)))
        head.append(f"S_@ made_@() {{ S_@ s = {{ {numbers} }}; return s; }}")
    if form == "written":
        head.append("[[vk::binding(@, 3)]] RWStructuredBuffer<S_@> buffer_@;")
        make.variables += _members_of("buffer_@[1]", members)
        return head, ["buffer_@[1] = made_@();", make.statement(0), make.show_variables(1)]
    if form == "store":
        value, explicit = make.pick("s", "made_@()", "both[1]"), make.pick("", "<S_@>")
        return head, ["S_@ s = made_@(), both[2]; both[1] = s;", f"raw.Store{explicit}(@ * 1024, {value});"]
    if form == "load":
        source = "bytes.Load<S_@>(16)"
    elif form == "structured":
        head.append("[[vk::binding(@, 1)]] StructuredBuffer<S_@> buffer_@;")
        source = "buffer_@[1]"
    else:
        block = make.pick("ConstantBuffer<S_@> buffer_@;", "cbuffer C_@ { float before_@; S_@ buffer_@; }")
        head.append(f"[[vk::binding(@, 2)]] {block}")
        source = "buffer_@"
    # The floats there are not `storable`, so nothing computes with them.
    make.variables += _members_of(make.pick("s", source), members)
    return head, [optional(f"S_@ s = {source};", "s"), make.show_variables(3)]


def atomics(make):
    """Atomics, whose operand's type may not be the destination's."""
    scalar = make.pick("int", "uint")
    name = make.pick("Add", "Min", "Max", "Min", "Max", "And", "Or", "Xor", "Exchange", "CompareExchange")
    values = listed(make.integer((), make.pick(0, 0, 1)) for _ in range(1 + name.startswith("Compare")))
    start, head = make.input(scalar).text, []
    place = make.pick("shared_@", make.result(scalar.title()), None)
    if place == "shared_@":
        head.append(f"groupshared {scalar} shared_@;")
    if place:
        text = f"{place} = {start}; {scalar} was; Interlocked{name}({place}, {values}, was);"
    else:
        text = f"raw.Store(@ * 1024, {start}); uint was; raw.Interlocked{name}(@ * 1024, {values}, was);"
    now = place or "raw.Load(@ * 1024)"
    return head, [text, optional(f"{make.result('Float')} = was;"), optional(f"{make.result()} = {now};")]


SUBJECTS = {
    expression: 6,
    one_type: 3,
    literals: 3,
    chosen_literals: 1.5,
    constants: 1,
    precision: 1,
    not_a_number: 0.3,
    approximate: 1,
    rare_intrinsics: 0.7,
    syntax: 2,
    matrices: 2,
    assignments: 2,
    control_flow: 2,
    side_effects: 1.5,
    evaluation_order: 1.5,
    functions: 1.5,
    overloads: 1.5,
    scopes: 1,
    structs: 2,
    bit_fields: 0.4,
    enums: 1,
    arrays: 1,
    buffers: 1,
    atomics: 0.5,
    preprocessor.conditions: 1.5,
    preprocessor.macros: 1,
}
"""How often each subject is taken."""
