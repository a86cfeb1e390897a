"""The terms on which a module is reloaded, against the verdicts of `diff` after random edits."""

import random
from collections import Counter

import pytest

from shader_assets.builder import Builder
from shader_assets.layout import terms as terms_module
from shader_assets.layout.files import read_folder
from shader_assets.layout.fingerprint import host_interface
from shader_assets.layout.terms import HostPipeline, ModuleTerms
from shader_assets.layout.verdict import judge
from tests.layout.random_pipelines import STAGES, Shaders
from tests.layout.test_old_hosts import EDITS, SEEDS, edited


def terms_of(built, shaders, stage):
    """Returns the terms of a stage's module, in the pipeline of the shaders' variant."""
    pipelines = built.pipelines["vulkan1.3/s/"]
    tables = pipelines.get(f"p.V-{shaders.variant}") or pipelines["p"]
    layouts = {each: host_interface(built.modules[path_of(shaders, each)].layout) for each in STAGES}
    pipeline = HostPipeline(tables, list(layouts.values()))
    return ModuleTerms(layouts[stage], shaders.path(stage), "vulkan1.3", [pipeline])


def path_of(shaders, stage):
    return f"vulkan1.3/s/{shaders.module(stage)}"


def unmet(terms, others):
    stated = {(term.subject, term.values) for term in others}
    return [term for term in terms if term.is_required and (term.subject, term.values) not in stated]


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", ["glsl", "auto_bind", "slang", "hlsl"])
def test_terms_refuse_what_is_breaking_and_accept_what_is_only_code(workspace, kind, seed):
    rng, auto_bind = random.Random(f"{kind} {seed}"), kind == "auto_bind"
    first = Shaders.random(rng, "glsl" if auto_bind else kind, auto_bind)
    stages = [first.path(stage) for stage in STAGES]
    settings = f"scalar_layout = true\nauto_bind = {str(auto_bind).lower()}\nemit = []"
    rule = f"[[sets.s.rules]]\nmatch = '{stages[1]}'\nvariants.V = [0, 1]"
    workspace.configure(f"{settings}\n[sets.s]\npipelines.p = {stages}\n{rule}").write(first.files())
    seen = Counter()
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        assert builder.build().ok
        old = read_folder(workspace.out)
        for _ in range(EDITS):
            shaders, names, _ = edited(first, rng)
            workspace.write(shaders.files())
            if not builder.build().ok:
                continue
            verdicts = judge(old, new := read_folder(workspace.out))
            for stage in STAGES:
                offers, asks = terms_of(old, first, stage).offers(), terms_of(new, shaders, stage).asks()
                reasons, verdict = unmet(asks, offers) + unmet(offers, asks), verdicts[path_of(first, stage)]
                if verdict.change != "compatible":
                    assert bool(reasons) == (verdict.change == "breaking"), (names, verdict, reasons)
                seen[verdict.change] += 1
    assert seen["breaking"] and seen["code"]


def test_one_binding_that_cannot_be_used_costs_no_pass_for_each_of_the_others(workspace, monkeypatch):
    unused = "".join(f"layout(binding = {n}) uniform sampler s{n};\n" for n in range(20))
    vertex = "layout(binding = 0) uniform U { vec4 v; };\nvoid main() { gl_Position = v; }"
    workspace.write(
        {"a.vert": f"#version 450\n{vertex}", "a.frag": f"#version 450\n{unused}void main() {{}}"}
    )
    workspace.configure("[sets.s]\npipelines.p = ['a.vert', 'a.frag']").build_well()
    built, passes, unmet_needs = read_folder(workspace.out), [], terms_module.unmet_needs
    monkeypatch.setattr(terms_module, "unmet_needs", lambda *given: passes.append(1) or unmet_needs(*given))
    layouts = [built.modules[f"vulkan1.3/s/a.{stage}"].layout for stage in ("vert", "frag")]
    pipeline = HostPipeline(built.pipelines["vulkan1.3/s/"]["p"], layouts)
    offers = ModuleTerms(layouts[1], "a.frag", "vulkan1.3", [pipeline]).offers()
    uses = [term.subject.split()[3] for term in offers if term.subject.startswith("a use of")]
    assert (uses, len(passes)) == ([f"s{n}" for n in range(1, 20)], 1)
