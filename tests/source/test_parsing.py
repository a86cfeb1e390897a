"""The lexer, the directive parser, the integer evaluator and macros."""

import pytest

from shader_assets.source import lexer
from shader_assets.source.directives import Source
from shader_assets.source.integers import value_of
from shader_assets.source.macros import UNSURE, expansions, holds, reached


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('#include "x.h"', 1),
        ('\n#include \\\n"x.h"', 2),
        ('#\\\ninc\\\nlude "x\\\n.h"', 1),
        ('/* a\nb */ # /* c\nd */ include /*\n*/ "x.h" // e', 2),
        ('// a \\\n#include "no.h"\n#include<x.h>', 3),
        ('/\\\n* a\n#include "no.h"\n*\\\n/\n#include < x.h >', 6),
        ('#define A "\\"/*"\n#include "x.h"\n/**/', 2),
        ('f(R"(\n#include "no.h" /*\n)", \'"\'); // "\n#include "x.h"', 4),
        ('#if 0 // off\nsee #endif\n#if A\n#else\n#include "no.h"\n#endif\n#else\n#include "x.h"\n#endif', 8),
        ('#if 0 /*\n*/ || 1\n#include "x.h"\n#endif', 3),
    ],
)
def test_an_include_is_found_on_its_line_and_no_line_moves(text, line):
    source = Source(text)
    assert [(include.names, include.line) for include in source.includes] == [(("x.h",), line)]
    assert source.code.count("\n") == source.body.count("\n") == text.count("\n")


def test_module_statements_have_slangs_file_names():
    source = Source('f("import no;");\n__exported import a . b_c;\n__include "d_e.slang";\nint import;')
    found = [(search.word, search.line, " ".join(search.names)) for search in source.searches]
    assert found == [
        (
            "import",
            2,
            "a/b_c.slang-module a/b-c.slang-module a/b_c.slang a/b-c.slang a/b_c.slang.md a/b-c.slang.md",
        ),
        ("__include", 3, "d_e.slang d_e.slang.md d-e.slang d-e.slang.md"),
    ]


def test_rewriting_a_directive_keeps_every_other_byte_and_line():
    text = b"/* \xe9\n#a */ #pragma \\\nonce // \x83\n#pragma once\n"
    changed = lexer.rewrite(text, {2: lambda directive: directive.replace("pragma", "define")})
    assert changed == b"/* \xe9\n#a */ #define once // \x83\n\n#pragma once\n"


def test_each_entry_point_has_the_namespaces_that_are_open_around_it():
    head = '[shader("compute")] void'
    text = (
        f"{head} a() {{}}\nnamespace n {{ {head} b() {{}} }} namespace o::p {{\n{head} c() {{}} }} {head} d()"
    )
    found = [(attribute.function, attribute.line) for attribute in Source(text).entry_attributes]
    assert found == [("a", 1), ("n.b", 2), ("o.p.c", 3), ("d", 3)]


def test_tokens():
    expected = ["a", "::", "b", ">>=", "1.5e-3f", "+", "0xe", "+", "1", '"s \\" t"', "&&", "größe"]
    assert lexer.tokens('a::b>>=1.5e-3f+0xe+1"s \\" t"&&größe') == expected


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("N * (N + 1) / 2 % 4", 2),
        ("010 | 0X10u | 1UL << 2", 28),
        ("N > 2 && !0", 1),
        ("1 - 2 + 2", None),
        ("1 << 31", None),
        ("0 << 32", None),
        ("1 / 0", None),
        ("08", None),
        ("1.0", None),
        ("FLOAT", None),
        ("N N", None),
    ],
)
def test_a_constant_expression_has_a_value_only_where_all_compilers_agree(expression, value):
    assert value_of(lexer.tokens(expression), {"N": 3, "FLOAT": None}) == value


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("TWO == 2 && !defined(NONE) && defined TWO", True),
        ("NONE || GONE", False),
        ("SUM * 2 == 4", True),
        ("1 & 2 == 2", True),
        ("(1 << 3 | 0x1u) - 4 - 4 != 1", False),
        ("-TWO < 0", True),
        ("MAYBE", None),
        ("defined(__SHADER_TARGET_STAGE)", None),
        ("LOOP", None),
        ("CALL(1)", None),
        ("010 == 8", None),
        ("1 ? 0 : 1", None),
        ("-7 / 2 == -3", None),
        ("1 << 32", None),
        ("defined", None),
        ("(1", None),
        ("", None),
    ],
)
def test_a_condition_is_true_false_or_left_to_the_compiler(condition, value):
    macros = {"TWO": "2", "SUM": "TWO + 1", "GONE": None, "MAYBE": UNSURE, "LOOP": "LOOP"}
    assert holds(condition, macros) is value


def test_a_disabled_block_does_not_end_the_branch_around_it():
    source = Source(
        '#if A\n#if 0\n#endif\n#include "a.h"\n#else\n#if 0\n#else\n#include "b.h"\n#endif\n#endif'
    )
    assert [(found.names, is_sure) for found, is_sure in reached(source, {})] == [(("b.h",), True)]


def test_expansions_have_each_definition_and_end():
    macros = Source(
        "#define TEXT(x) #x\n#define PATH(name) TEXT(lib/name.h)\n"
        "#define JOIN(a, b) a ## b\n#define LOOP LOOP LOOP"
    ).macros
    found = expansions("PATH(JOIN(KIND, 2))", [macros, {"KIND": [" a", " b"]}])
    assert {'"lib/a2.h"', '"lib/b2.h"'} <= set(found)
    assert len(expansions("LOOP", [macros])) <= 1000


def test_an_attribute_in_a_string_makes_no_entry_point():
    text = """
    void log() { printf("use [numthreads(1, 1, 1)] here"); }
    void helper() {}
    [shader("compute")] [numthreads(1, 1, 1)] void run() {}
    """
    assert {attribute.function for attribute in Source(text).entry_attributes} == {"run"}
