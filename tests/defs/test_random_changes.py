"""After any changes and lost runs, the sensor brings Dagster to where a clean build is."""

import os
import random

import dagster as dg
import pytest

from tests.support.deployment import Deployment
from tests.support.lost_runs import ACCIDENTS, Clock, befall, unfinished
from tests.support.projects import visible_files

SEEDS = int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", "1"))
TURNS = 10
SETTINGS = {
    "targets": ["['vulkan1.3']", "['vulkan1.1', 'vulkan1.3']", "['vulkan1.3', 'webgpu']"],
    "optimize": ["'none'", "'size'", "'none'", "'wrong'"],
    "emit": ["['cpp', 'cpp-layout']", "['cpp']", "['cpp', 'rust']", "['rust']", "[]"],
    "budgets": ["{ size = 9000 }", "{ size = 600 }", "{}"],
    "sets.s.pipelines": ["{ p = ['a.vert', 'a.frag'] }", "{}"],
}


def shader(chance, name):
    members = chance.choice(["float a;", "float a;", "float a; float b;", "vec4 b; float a;"])
    value = chance.choice(["a", "a /* same */", "a * SCALE", "a * 2", "a * 3", "broken"])
    place = f"layout(location = {chance.choice([0, 0, 0, 1])})"
    body = {
        "vert": f"{place} out float v;\nvoid main() {{ v = {value}; }}",
        "frag": f"{place} in float v;\nlayout(location = 0) out float c;\nvoid main() {{ c = v * {value}; }}",
        "comp": f"void main() {{ a = {value}; }}",
    }[name[-4:]]
    binding = int(name.endswith("frag"))
    return (
        f'#version 450\n#include "scale.h"\nlayout(binding = {binding}) buffer B {{ {members} }};\n{body}\n'
    )


def change(deployment, chance, settings):
    workspace, name = deployment.workspace, chance.choice(["a.vert", "a.frag", "a.comp", "b.comp"])
    kind = chance.choice(
        ["shader"] * 3 + ["mend"] * 3 + ["header", "delete", "setting", "setting", "output", "build"]
    )
    match kind:
        case "shader":
            workspace.write({name: shader(chance, name)})
        case "mend":
            settings["optimize"] = settings["optimize"].replace("wrong", "none")
            for path in workspace.root.glob("[ab].*"):
                path.write_text(path.read_text().replace("broken", "a"))
            workspace.write(
                {
                    each: shader(chance, each)
                    for each in ("a.vert", "a.frag")
                    if not (workspace.root / each).exists()
                }
            )
        case "header":
            workspace.write({"scale.h": f"#define SCALE {chance.randrange(2, 5)}\n"})
        case "delete":
            (workspace.root / name).unlink(missing_ok=True)
        case "setting":
            key = chance.choice(list(SETTINGS))
            settings[key] = chance.choice(SETTINGS[key])
        case "output" if outputs := sorted(workspace.outputs()):
            (workspace.out / chance.choice(outputs)).unlink()
        case "build":
            workspace.cli("build")
    workspace.configure("".join(f"{key} = {value}\n" for key, value in settings.items()))
    return kind


def lose_runs(deployment, chance, clock):
    """Lets an accident befall each run that the sensor requests, waits them out, and returns their names."""
    requests = deployment.tick()
    accidents = [chance.choice(ACCIDENTS) for _ in requests]
    for request, accident in zip(requests, accidents, strict=True):
        befall(deployment, request, accident, events=chance.randrange(40))
    if chance.random() < 0.2 and (runs := deployment.instance.get_runs()):
        deployment.instance.delete_run(chance.choice(runs).run_id)
        accidents.append("an older run deleted")
    for hour in range(5):
        requests = deployment.tick()
        assert not (requests and unfinished(deployment.instance)), accidents
        for request in requests:
            deployment.execute(request)
        clock.advance(3600)
        for run in unfinished(deployment.instance) if hour == 1 else ():
            assert run.status is dg.DagsterRunStatus.QUEUED, accidents
            deployment.instance.run_coordinator.cancel_run(run.run_id)
    return accidents


def state(deployment):
    found = {}
    names = [each.to_user_string() for each in deployment.graph.materializable_asset_keys]
    for target in deployment.graph.get(dg.AssetKey("report")).partitions_def.get_partition_keys():
        failed = deployment.shown_as_failed(target)
        found |= {
            (target, name): "failed" if name in failed else deployment.version(name, target) for name in names
        }
        found |= {(target, name): status for name, status in deployment.checks(target).items()}
    return found


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_asset_and_check_ends_as_in_a_clean_build(workspace, instance, monkeypatch, seed):
    chance, settings = random.Random(seed), {key: values[0] for key, values in SETTINGS.items()}
    workspace.write({name: shader(chance, name) for name in ("a.vert", "a.frag", "a.comp")})
    workspace.write({"scale.h": "#define SCALE 2\n"})
    deployment, story = Deployment(workspace, instance, cache=workspace.cache, survive_errors=True), []
    clock = Clock(monkeypatch)
    for turn in range(TURNS):
        story.append([change(deployment, chance, settings) for _ in range(chance.randrange(1, 4))])
        if chance.random() < 0.3:  # A tick may come before the reload.
            deployment.settle()
        deployment.reload()
        if chance.random() < 0.6:
            story.append(lose_runs(deployment, chance, clock))
        deployment.settle()
        if "shaders.toml" in deployment.skip_message:
            assert (
                "report" in deployment.shown_as_failed() and "SUCCEEDED" not in deployment.checks().values()
            ), story
            continue
        # A fresh instance has no layouts to compare with.
        reached = state(deployment)
        if any(status == "FAILED" and "layout" in name for (_, name), status in reached.items()):
            deployment.run(job="accept_layouts", target=None)
            reached = state(deployment)

        top = workspace.top / f"clean-{turn}"
        with dg.DagsterInstance.ephemeral() as fresh:
            clean = Deployment(workspace, fresh, out=top / "out", cache=top / "cache")
            targets = clean.graph.get(dg.AssetKey("report")).partitions_def.get_partition_keys()
            results = [clean.run(target=target) for target in targets]
            assert reached == state(clean), story
        if all(result.success for result in results):
            assert workspace.outputs() == visible_files(top / "out"), story
            assert not any(map(deployment.unsynced, targets)), story
