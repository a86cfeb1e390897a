"""A team's tool, written against the manual of release 8ecb54a. It takes the game's folder."""

import sys
from pathlib import Path

import shader_assets
from shader_assets.builder import Builder
from shader_assets.report import formats, page, summaries
from shader_assets.report.table import table
from shader_assets.spirv.type_names import parse_type

game = Path(sys.argv[1])
result = shader_assets.build(game, targets=["vulkan1.3"], select=["fx/blur.glsl"], jobs=1)
print(result.ok, result.compiled, result.written, result.removed, result.failed)
for each in result.diagnostics:
    print(each.path, each.line, each.level, each.text, each.included_from, "|", each)
print(shader_assets.build(game, select=["fx/blur.glsl"], check=True, scheduler=None).written)

with Builder(game) as builder:
    planned = builder.plan()
    with builder.session(planned) as session:
        modules = table(planned, session.executor.run(planned.steps), session.cache.load)
print(modules[modules["set"] == "scene"].groupby("stage")[["descriptors", "push_bytes"]].max().to_dict())
print(summaries.totals(modules).modules, summaries.by_set(modules)["set"].tolist())
print([bool(write(modules)) for write in (formats.to_text, formats.to_csv, formats.to_json, page.to_html)])

file = game / "build/vulkan1.3/scene/scene/lit.frag.FOG-1.LIGHTS-4.spv"
shader = shader_assets.reflect(file)
print([(each.set, each.binding, each.name, each.type) for each in shader.descriptors])
print(shader.decorations("frame"), shader.decorations("frame", "to_clip"))
print(shader.layout_fingerprint, shader.manifest.version, len(shader.layout.push_constants))
print(sorted((each.name, each.storage_class) for each in shader.variables))
frame = next(each for each in shader.types.values() if each.name == "Frame")
print(frame.kind, frame.text, [member.name for member in frame.members], frame.decorations)
print(parse_type("float32x4x3[2]") == parse_type("float32x4x3[2]") != parse_type("float32x4x3"))

for wrong in (lambda: shader_assets.build(game, targets=["metal"]), lambda: shader_assets.reflect(b"text")):
    try:
        wrong()
    except shader_assets.ShaderAssetsError as error:
        kinds = (shader_assets.ConfigError, shader_assets.ShaderError)
        print([isinstance(error, kind) for kind in kinds], type(error.diagnostics[0]).__name__)
