"""Planning costs no more than its input grows, and its indexes answer as a plain search does."""

import json
import random
import re
from itertools import product

import pytest

from shader_assets.builder import Builder
from shader_assets.project import globs
from shader_assets.project.globs import Glob, GlobIndex
from shader_assets.project.variants import Variants
from tests.support.lines_run import lines_run
from tests.support.projects import compute


def each(count, text):
    return [text.replace("#", str(number)) for number in range(count)]


def lines(count, text):
    return "\n".join(each(count, text))


CASES = {
    "exact rules": lambda n: (lines(n, '[[rules]]\nmatch = "d#/s#.comp"\ndefines.K = #'), []),
    "folder rules": lambda n: (lines(n, '[[rules]]\nmatch = "d#/**"\ndefines.K = #'), []),
    "name rules": lambda n: (lines(n, '[[rules]]\nmatch = "**/s#.*"\ndefines.K = #'), []),
    "brace rules": lambda n: (lines(n, '[[rules]]\nmatch = "d*/s{#,#x}.comp"\ndefines.K = #'), []),
    "warnings with lines": lambda n: (lines(n, '[[rules]]\nmatch = "none#"'), []),
    "sets": lambda n: (
        f"copy_to = '{{dir}}/{{name}}.spv'\nexclude = {each(n, 'x#')}\n"
        + lines(n, "[sets.s#]\nsources = 'd#'\n[[rules]]\nmatch = 'd#'\nentry_variants.e#.A = [1]"),
        [],
    ),
    "sources": lambda n: (f"sets.a.sources = {each(n, 'd#/s#.comp') + each(n, 'none#')}", []),
    "variant files": lambda n: (lines(n, "[[rules]]\nmatch = 'd#'\nvariants = 'd#/v.json'"), []),
    "pipelines of named variants": lambda n: (
        "rules = [{ match = 'd0', variants = 'all.json' }]\n[sets.a.pipelines]\n"
        + lines(n, "p# = ['d0/s0.comp', 'd#/s#.comp']"),
        [],
    ),
    "excluded variants": lambda n: (
        f"[[rules]]\nmatch = 'd0'\nvariants = {{ A = {list(range(n))}, B = [0, 1] }}\n"
        + lines(n, "[[rules.exclude_variants]]\nA = #\nB = 0"),
        [],
    ),
    "selected shaders": lambda n: ("", each(n, "d#/s#.comp")),
    "selected modules": lambda n: (
        "rules = [{ match = 'd0', variants = 'all.json' }]",
        each(n, "d0/s0.comp.v#")[1:],
    ),
}


def lines_to_plan(workspace, case, count):
    settings, select = CASES[case](count)
    workspace.write(dict.fromkeys(each(count, "d#/s#.comp"), compute()))
    workspace.write(dict.fromkeys(each(count, "d#/v.json"), '[{"name": "a"}]'))
    workspace.write({"all.json": json.dumps([{"name": name} for name in each(count, "v#")])})
    builder = Builder(workspace.configure(settings).root, cache=workspace.cache)
    re.purge()
    return lines_run(lambda: builder.select(builder.plan(select=select), select))


@pytest.mark.parametrize("case", CASES)
def test_each_further_item_costs_the_same_number_of_lines(workspace, case):
    # The first plan pays for imports. The others add as many numbers, and only of three digits.
    _, small, middle, large = (lines_to_plan(workspace, case, count) for count in (2, 110, 180, 250))
    assert large - middle < 1.03 * (middle - small)


ODD_CASES = "iI\u0130\u0131sS\u017f\xdf\u1e9e\u03c3\u03c2\u03a3kK\u212a"
"""Letters that `str.lower` and regular expressions pair up differently."""


def plainly_matches(pattern, path):
    regex = f"(?:{globs._translate(pattern)}|{re.escape(pattern)})(?:/.*)?"
    return bool(re.fullmatch(regex, path, re.IGNORECASE | re.DOTALL))


@pytest.mark.parametrize("seed", range(20))
def test_an_index_finds_the_globs_that_trying_each_finds(seed):
    chance = random.Random(seed)
    letters = [*"aAb//", "a.b", "[a]", "{a,b}", "{", *chance.sample(ODD_CASES, 4)]
    wildcards = ["*", "**", "**/", "?", "[!a]", "[a-b]", "[*]", "{,a*}", "{[ab],?/}", "{[a-z],b}", "[.-b]"]

    def text(pieces):
        return "".join(chance.choices(pieces, k=chance.randint(1, 4)))

    patterns = [text(chance.choice([letters, letters + wildcards])) for _ in range(chance.choice([3, 80]))]
    index = GlobIndex((Glob(pattern), number) for number, pattern in enumerate(patterns))
    starts = [re.split(r"[*?\[{]", globs._fold(pattern))[0] for pattern in patterns]
    for path in [*patterns, *map(str.swapcase, patterns), *(text(letters) for _ in range(100))]:
        expected = [number for number, pattern in enumerate(patterns) if plainly_matches(pattern, path)]
        assert [number for _, number in index.matching(path)] == expected, path
        for end in range(len(path)):
            assert {number for _, number in index.reaching(path[:end])} >= set(expected), path
        low = globs._fold(path)
        expected = [number for number, own in enumerate(starts) if low.startswith(own) or own.startswith(low)]
        assert sorted(number for _, number in index.reaching(path)) == expected, path


def test_exclusions_leave_the_variants_that_trying_each_leaves():
    chance = random.Random(0)

    def axes(least):
        names = sorted(chance.sample("ABCD", chance.randint(least, 3)))
        return tuple((name, tuple(chance.sample("0123", chance.randint(1, 3)))) for name in names)

    for _ in range(500):
        own, rules = axes(1), tuple(axes(chance.randint(0, 2)) for _ in range(chance.randint(0, 5)))
        expected = [
            pairs
            for pairs in product(*([(name, value) for value in values] for name, values in own))
            if not any(all(dict(pairs).get(name) in values for name, values in rule) for rule in rules)
        ]
        assert [variant.defines for variant in Variants(own, rules)] == expected


@pytest.mark.parametrize("seed", range(20))
def test_sets_get_the_shaders_settings_and_warnings_of_a_plain_search(workspace, seed):
    chance = random.Random(seed)
    paths = sorted(f"{folder}{name}.comp" for folder in ("", "a/", "a/b/", "B/") for name in "xyz")
    pool = [*paths, "a", "A/B", "b/**", "**/x.comp", "*.comp", "**", "{a,b}/y.*", "a/?.comp", "none", "a/x"]
    rules = []

    def table(prefix):
        exclude, own = chance.sample(paths + pool, chance.choice([0, 1, 5])), []
        for _ in range(chance.randint(0, 5)):
            own.append((f"{prefix}rules[{len(own)}].match", chance.sample(pool, 2), len(rules)))
            rules.append(own[-1])
        written = (f"{{ match = {match}, defines = {{ LAST = {n}, R{n} = 1 }} }}" for _, match, n in own)
        return exclude, own, f"exclude = {exclude}\nrules = [{', '.join(written)}]\n"

    def any_matches(patterns, path):
        return any(plainly_matches(pattern, path) for pattern in patterns)

    top_exclude, top_rules, text = table("")
    expected, unused, used = [], [], set()
    for name in "pqr":
        sources, (exclude, own, written) = chance.sample(pool, 3), table(f"sets.{name}.")
        text += f"[sets.{name}]\nsources = {sources}\n{written}"
        found = [p for p in paths if any_matches(sources, p) and not any_matches(top_exclude + exclude, p)]
        for path in found:
            numbers = [n for _, match, n in top_rules + own if any_matches(match, path)]
            defines = {f"R{n}": "1" for n in numbers} | ({"LAST": str(numbers[-1])} if numbers else {})
            expected.append((name, path, defines))
            used.update(numbers)
        for at, pattern in enumerate(sources):
            if not any(plainly_matches(pattern, path) for path in found):
                unused.append(f"sets.{name}.sources[{at}]")
    unused += [place for place, _, n in rules if n not in used]

    workspace.write(dict.fromkeys(paths, compute())).configure(text)
    project = Builder(workspace.root, cache=workspace.cache).plan().project
    shaders = ((own.name, shader) for own in project.sets for shader in own.shaders)
    assert [(name, s.path, dict(s.settings.compile.defines)) for name, s in shaders] == expected
    assert [warning.text for warning in project.warnings] == [f"{at}: no shader matches" for at in unused]
