"""The manifest beside each module."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from shader_assets.emit.model import BANNER
from shader_assets.engine.files import digest
from shader_assets.engine.step import Output, Product, Recipe, Work
from shader_assets.errors import ShaderError
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.values import TRANSLATIONS, EditedModule, Interface, layout_loader, modules_of

_SET_FILE = r"(_layout\.h|_pipelines\.json|\.rs)|_spirv\.h|(?:_\d+)?_spirv\.cpp"


class WriteManifests(Recipe, frozen=True):
    """Needs the edited step first."""

    folder: str

    async def make(self, work: Work) -> Product:
        from shader_assets.spirv import manifest

        layout = layout_loader(work.load)

        def render(module: EditedModule) -> bytes:
            made = manifest.make(
                layout(module.refined.layout),
                spirv_sha256=module.refined.spirv,
                source=module.name.source,
                entry=module.name.entry,
                target=work.step.partition,
                variant=dict(module.name.axes),
            )
            return manifest.encode(made)

        edited = modules_of(work.inputs[:1], EditedModule)
        interfaces = [Interface(each.name, each.refined.contract) for each in edited]
        outputs = [
            Output(f"{self.folder}/{each.name.path}.json", work.stamp(each), partial(render, each))
            for each in edited
        ]
        return Product(interfaces, outputs, version=digest(msgspec.msgpack.encode(interfaces)))


def published_earlier(out: Path) -> Iterator[tuple[str, str]]:
    """The path and step id of each file that some build put in `out`, by the manifests' word.

    A fresh clone has the outputs that were committed, but no ledger to say whose they are.
    """
    sets = set()
    for file in (file for target in TARGETS for file in out.glob(f"{target}/*/**/*.json")):
        from shader_assets.spirv import manifest

        try:
            found, spirv = manifest.decode(file.read_bytes(), ""), file.with_suffix(".spv").read_bytes()
        except (ShaderError, OSError):
            continue
        path = file.relative_to(out).as_posix().removesuffix(".json")
        stem = f"{found.target}/{path.split('/')[1]}/{found.source}"
        if f"{path}.".startswith(f"{stem}.") and digest(spirv) == found.spirv_sha256:
            yield f"{path}.spv", f"{stem}.spv"
            yield f"{path}.json", f"{stem}.json"
            sets.add((found.target, path.split("/")[1]))
            for language in TRANSLATIONS:
                if (out / f"{path}.{language}.slots.json").is_file():
                    yield f"{path}.{language}", f"{stem}.{language}"
                    yield f"{path}.{language}.slots.json", f"{stem}.{language}"
    for target, name in sets:
        for file in out.glob(f"{target}/{name}*"):
            if (ending := re.fullmatch(_SET_FILE, file.name[len(name) :])) and _is_generated(file):
                asset = name + (ending[1] or "_spirv.cpp")
                yield f"{target}/{file.name}", f"{target}/{name}/{asset}"


def _is_generated(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            start = stream.read(100)
    except OSError:
        return False
    return BANNER.strip().encode() in start or b'"shader-assets.pipelines"' in start
