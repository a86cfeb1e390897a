"""`init`'s own work grows in step with the tree. The trial builds are left out."""

import random

import pytest

from shader_assets.adopt import committed, config
from shader_assets.adopt.nearby import nearest
from shader_assets.adopt.patterns import most_shared_first
from shader_assets.adopt.survey import survey
from shader_assets.adopt.tree import Tree
from shader_assets.builder import Builder
from tests.support.lines_run import assert_linear
from tests.support.projects import Workspace, compute

HLSL = "[numthreads(1, 1, 1)] void main() {}"


def project(top, size, files_of):
    """Returns a workspace with the files for each number below `size`. Texts for one path are joined."""
    files = {}
    for number in range(size):
        for path, text in files_of(number).items():
            files[path] = files.get(path, text[:0]) + text
    (top / str(size)).mkdir()
    return Workspace(top / str(size)).write(files)


TREES = {
    "equal headers": lambda n: {f"d{n}/a.comp": compute(1, '#include "a.h"'), f"d{n}/inc/a.h": ""},
    "equal last names": lambda n: {f"d{n}/a.comp": compute(1, f'#include "l{n}/a.h"'), f"inc/l{n}/a.h": ""},
    "own entry points": lambda n: {f"d{n}/{name}.hlsl": HLSL.replace("main", f"run{n}") for name in "ab"},
    "a list of files": lambda n: {f"src/d{n}/a.hlsl": HLSL, "all.cfg": f"d{n}/a.hlsl -T cs\n"},
    "a list of macros": lambda n: {"a.hlsl": "\n", "all.cfg": f"a.hlsl -T cs -D M{n}\n"},
    "equal lists": lambda n: {f"d{n}/src/a.hlsl": HLSL, f"d{n}/all.cfg": "a.hlsl -T cs\n"},
}


@pytest.mark.parametrize("kind", TREES)
def test_a_first_draft(tmp_path, kind):
    def work(size):
        root = project(tmp_path, size, TREES[kind]).root
        return lambda: config.render(survey(Tree(root), 3))

    assert_linear(work)


@pytest.mark.parametrize("module", ["d{0}/a.comp.spv", "spv/d{0}/a.comp.spv", "d{0}/o{0}/a_comp.spv"])
def test_committed_modules_with_equal_names(workspace, tmp_path, module):
    workspace.write({"a.comp": compute()}).build_well()
    spirv = workspace.module("a.comp")

    def work(size):
        root = project(tmp_path, size, lambda n: {f"d{n}/a.comp": compute(), module.format(n): spirv}).root
        tree = Tree(root)
        draft = survey(tree, 3)
        with Builder(root, cache=workspace.cache) as builder:
            planned = builder.plan(config=config.render(draft).encode()).project
        return lambda: config.render(committed.with_copies(draft, tree, planned))

    assert_linear(work, 50)


def test_the_two_nearest_folders_are_found():
    def shared(one, other):
        return max(count for count in range(len(one) + 1) if one[:count] == other[:count])

    def nearness(one, other):
        one, other = one.split("/"), other.split("/")
        return one == other, shared(one, other) + shared(one[::-1], other[::-1])

    rng = random.Random(1)
    for _ in range(200):
        folder, *others = ("/".join(rng.choices("abc", k=rng.randint(0, 4))) for _ in range(20))
        found = [others[index] for _, index in nearest([folder], others)]
        ours, everyone = (sorted(nearness(folder, other) for other in some) for some in (found, others))
        assert ours[-2:] == everyone[-2:]


def test_a_tie_between_patterns_goes_to_the_first_path_that_is_left():
    options = {"a": ["y", "x"], "b": ["x"], "c": ["x"], "d": ["z", "y"], "e": ["y", "z"], "f": ["x"]}
    assert list(most_shared_first(options)) == [("x", ["a", "b", "c", "f"]), ("z", ["d", "e"])]
