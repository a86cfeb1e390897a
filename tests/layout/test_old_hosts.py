"""The rule of verdicts, tried by running a host from before each random edit with the modules after it."""

import copy
import os
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from shader_assets.builder import Builder
from shader_assets.layout.diff import worst
from shader_assets.layout.files import read_folder
from shader_assets.layout.verdict import judge
from tests.layout.random_pipelines import BODY_EDITS, IMAGES, OTHER_EDITS, STAGES, Shaders
from tests.outputs.hosts import on_lavapipe
from tests.watch.watches import Watch, layout_id

HOST = Path(__file__).with_name("old_host.cpp")
SEEDS = int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", "1"))
IS_BATCH = SEEDS > 1
"""A batch makes more edits, and runs the host after every breaking one too."""
EDITS = 40 if IS_BATCH else 16


def fill(shaders, built):
    """C++ that writes each member's value through the generated structs."""

    def struct_of(stage, name):
        layout = built.modules[f"vulkan1.3/s/{shaders.module(stage)}"]
        names = [r.type_name for r in (*layout.descriptors, *layout.push_constants) if r.name == name]
        names += [b.name for b in layout.referenced if b.name.startswith(name.title())]
        array = [d for d in layout.descriptors if d.name == name and "[]" in d.members[0].type]
        found = array[0].members[0].type_name if array else next(iter(names), None)
        found = found and found.removesuffix("_natural")  # Slang adds that, and host code does not.
        return found and f"layout::{identifier(shaders.module(stage))}::{identifier(found)}"

    lines = [f"{struct_of('vert', 'place')} place{{}};"]
    for block in shaders.blocks:
        if block.kind in IMAGES:
            lines += [f'images["{block.name}"] = make_image({block.members[0].value});']
        elif struct := next(filter(None, (struct_of(stage, block.name) for stage in STAGES)), None):
            name = block.name
            lines += [f"{struct} {name}[2]{{}};"]
            lines += [f"set_last({name}[1].{member.name}, {member.value});" for member in block.members]
            if block.kind == "push":
                lines += [f"std::memcpy(pushed, &{name}[1], sizeof {name}[1]);"]
            elif block.kind == "pointer":
                lines += [f"place.address = upload({name}).address;"]
            else:
                is_array = block.expression(shaders.language) != name
                lines += [f'buffers["{name}"] = upload({name}{"" if is_array else "[1]"});']
    return "\n".join([*lines, 'buffers["place"] = upload(place);'])


def identifier(name):
    return name.replace(".", "_").replace("-", "_")


def works(host, workspace, shaders):
    modules = [workspace.out / "vulkan1.3" / "s" / f"{shaders.module(stage)}.spv" for stage in STAGES]
    done = subprocess.run([host, *modules], capture_output=True, text=True, env=on_lavapipe(), timeout=60)
    if done.returncode:
        return False, done.stderr or f"status {done.returncode}"
    return list(
        map(int, done.stdout.split())
    ) == shaders.expected(), f"{done.stdout} for {shaders.expected()}"


def compiled_host(workspace, shaders, built):
    """Compiles a program for the built shaders, with the tables of its variant's own pipeline."""
    host, own = workspace.top / "host", f"p.V-{shaders.variant}"
    (workspace.top / "fill.inc").write_text(fill(shaders, built))
    flags = [f"-I{folder}" for folder in (workspace.top, workspace.out / "vulkan1.3")]
    flags += [f"-DPIPELINE={identifier(own) if own in built.pipelines['vulkan1.3/s/'] else 'p'}"]
    subprocess.run(["g++", "-std=c++17", *flags, HOST, "-lvulkan", "-o", host], check=True)
    return host


def edited(first, rng):
    """Returns the shaders after a few random edits, their names, and whether all are edits of bodies."""
    edits = rng.choices(BODY_EDITS, k=rng.randint(0, 2))
    others = rng.choices(OTHER_EDITS, k=rng.choice([0, 1, 1, 2] if edits else [1, 1, 2]))
    shaders = copy.deepcopy(first)
    for edit in [*others, *edits]:
        edit(shaders, rng)
        shaders.forget_lost_reads()
    return shaders, [edit.__name__ for edit in others + edits], not others


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", ["glsl", "auto_bind", "slang", "hlsl"])
def test_an_old_host_works_with_every_edit_that_is_not_called_breaking(workspace, kind, seed):
    rng, auto_bind = random.Random(f"{kind} {seed}"), kind == "auto_bind"
    first = Shaders.random(rng, "glsl" if auto_bind else kind, auto_bind)
    stages = [first.path(stage) for stage in STAGES]
    # Debian's layers do not know the number by which a module names Slang as its source language.
    settings = (
        f"strip = true\nscalar_layout = true\nauto_bind = {str(auto_bind).lower()}\nemit = ['cpp-layout']"
    )
    rule = f"[[sets.s.rules]]\nmatch = '{stages[1]}'\nvariants.V = [0, 1]"
    workspace.configure(f"{settings}\n[sets.s]\npipelines.p = {stages}\n{rule}").write(first.files())
    seen = Counter()
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        assert (result := builder.build()).ok, "\n".join(map(str, result.diagnostics))
        old = read_folder(workspace.out)
        host = compiled_host(workspace, first, old)
        is_right, why = works(host, workspace, first)
        assert is_right, why
        watch = Watch(workspace, host, builder=builder)
        for _ in range(EDITS):
            shaders, names, is_body = edited(first, rng)
            workspace.write(shaders.files())
            if rng.random() < 0.3:
                builder.build()
            if rng.random() < 0.3:
                host.touch()  # Only its layout id can now tell what it was built with.
                watch = Watch(workspace, host, builder=builder)
            else:
                watch.save({})
            # Under `auto_bind` two stages may take one binding, and their modules are published all the same.
            assert set(watch.result.failed) <= ({"s/s_pipelines.json"} if auto_bind else set()), watch.result

            verdicts = judge(old, new := read_folder(workspace.out), new.modules)
            breaking = [name.split("/")[-1] for name, diff in verdicts.items() if diff.change == "breaking"]
            assert watch.behind == dict.fromkeys(breaking, "breaking"), names
            verdict = worst(verdicts[f"vulkan1.3/s/{shaders.module(stage)}"] for stage in STAGES)
            assert auto_bind or not is_body or verdict.change in ("none", "code"), (names, verdict)
            if watch.result.ok and layout_id(workspace.out / "vulkan1.3/s_layout.h") == layout_id(host):
                assert not breaking, names
            if verdict.change != "breaking" or IS_BATCH or not seen["breaking", "fails"]:
                is_right, why = works(host, workspace, shaders)
                assert is_right or verdict.change == "breaking", f"{names}\n{verdict}\n{why}"
                seen[verdict.change, "works" if is_right else "fails"] += 1
    print(dict(seen))
    # The host can fail, and the verdict is not simply always the worst.
    assert seen["breaking", "fails"] and seen["code", "works"]
