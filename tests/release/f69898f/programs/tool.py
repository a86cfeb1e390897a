"""A team's tool that uses what release f69898f added to the Python API. It takes the game's folder."""

import json
import sys
from pathlib import Path

import shader_assets
from shader_assets.builder import Builder
from shader_assets.report import formats, summaries
from shader_assets.report.table import table

game = Path(sys.argv[1])
result = shader_assets.build(game, select=["post/smooth.comp"], defines={"EXTRA": 1}, gpus=False, jobs=1)
print(result.ok, result.compiled, sorted(result.written), result.removed, result.failed)
print(shader_assets.build(game, select=["*/lit.frag.FOG-0*"], gpus=False).ok)

with Builder(game) as builder:
    planned = builder.plan()
    with builder.session(planned) as session:
        modules = table(planned, session.executor.run(planned.steps), session.cache.load)

figures = ["registers", "occupancy", "spills", "scratch_bytes", "shared_bytes", "instructions", "code_bytes"]
print([int(modules[f"navi21_{name}"].count()) for name in figures], "navi21_driver" in modules)
gpus = summaries.gpus(modules)
print(gpus["gpu"].tolist(), [name in gpus for name in (*figures, "measurements")])
print(summaries.drivers(modules)[["measured", "not_measured"]].values.tolist())
print(len(summaries.unchecked(modules)), len(summaries.failures(modules)))
for summary in (
    summaries.largest,
    summaries.slowest,
    summaries.variants,
    summaries.duplicates,
    summaries.capabilities,
    summaries.capabilities_by_target,
    summaries.reach,
):
    print(summary.__name__, len(summary(modules)) > 0)
report = json.loads(formats.to_json(modules[modules["set"] == "post"]))
print(report["format"], report["version"], report["totals"]["failures"], bool(report["date"]))

shader = shader_assets.reflect((game / "build/vulkan1.3/post/post/水面.comp.WAVES-1.spv").read_bytes())
print(shader.capabilities, [(each.set, each.binding, each.name) for each in shader.descriptors])
