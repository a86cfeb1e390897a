"""Gives generated host code its `layout_id`: a hash of all that a program built on that code relies on.

It covers each module's declarations, push constant ranges, device needs and slot maps, and the tables of its
pipelines. Two builds with one id get the same verdict against any third. Which bindings a body uses counts
only where it decides what the host must bind, so nearly every edit to a body keeps the id. DXIL lists
only the resources that it uses, so there the first or last use of one changes the id.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shader_assets.layout.device import device_needs
from shader_assets.layout.fingerprint import contested, host_interface, with_guessed_auto_bind
from shader_assets.layout.model import Layout, Pipeline
from shader_assets.layout.slots import SlotMap

_START = "shader-assets layout "
LAYOUT_ID = re.compile(_START.encode() + rb"([^\0 /]+/[^\0 /]+/)([0-9a-f]{32})")
"""Finds a `layout_id` in a program's bytes. The first group is `<target>/<set>/`.

Rust ends no string with a zero, so any text may follow at once, such as the path `/rustc/<hash>/`.
"""


class HostModule(Struct, frozen=True):
    """What a host relies on in one module, apart from its pipelines."""

    path: str
    """Within its set, without `.spv`."""
    stage: str
    """The name by which pipelines list it."""
    interface: str
    """Its `interface_hash`."""
    slots: Iterable[SlotMap]


def _hash(value: object) -> str:
    """Returns 32 hexadecimal digits that stand for any value that JSON can hold."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def relied_on(layout: Layout, source: str | None) -> Layout:
    """Returns what a host relies on in a module's layout. `source` is the shader's path.

    Of SPIR-V it leaves out the device's needs, and leaves a descriptor `used` only where that decides what
    the host must bind.
    """
    layout = with_guessed_auto_bind(host_interface(layout), source)
    if layout.shader_model:
        return layout
    deciding = contested(layout.descriptors)
    return replace(
        layout,
        capabilities=(),
        extensions=(),
        features=(),
        entry_points=tuple(
            replace(entry, uses=(), registers=(), payloads=()) for entry in layout.entry_points
        ),
        descriptors=tuple(
            replace(d, used=d.used and d in deciding, used_by=None) for d in layout.descriptors
        ),
    )


def interface_hash(layout: Layout, source: str | None, target: str) -> str:
    """Returns a hash of what a host relies on in a module's layout. `source` is the shader's path."""
    needs = device_needs(host_interface(layout), target)
    return _hash([relied_on(layout, source), sorted(needs.features), sorted(needs.extensions)])


def module_ids(modules: Iterable[HostModule], pipelines: Mapping[str, Pipeline]) -> dict[str, str]:
    """Returns an id for each of a set's modules, by path. `pipelines` are the set's, by name.

    A program that was built with a module of some id can load any other of that id, along with the other
    stages of the same build. That needs only a comparison of two strings, so the program can tell by itself.
    """
    tables: defaultdict[str, list[str]] = defaultdict(list)
    for name, pipeline in sorted(pipelines.items()):
        for stage in pipeline.stages:
            tables[stage.module].append(_hash([name, pipeline]))
    of_stage = {stage: _hash(hashes) for stage, hashes in tables.items()}
    return {
        module.path: _hash(
            [module.interface, {s.language: s.slots for s in module.slots}, of_stage.get(module.stage)]
        )
        for module in modules
    }


def layout_id(prefix: str, modules: Iterable[HostModule], pipelines: Mapping[str, Pipeline]) -> str:
    """Returns a set's id, such as `shader-assets layout vulkan1.3/forward/3f0c...`, from its modules' ids.

    `prefix` is `<target>/<set>/`. The text can be found in a compiled program: see `LAYOUT_ID`.
    """
    return f"{_START}{prefix}{_hash(module_ids(modules, pipelines))}"
