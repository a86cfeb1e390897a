"""Tracks the assets that the project no longer has, and wipes their history on request.

Dagster's catalog lists every key that has ever had an event, so a deleted shader would seem alive for ever.
"""

import os

import dagster as dg
import msgspec
from msgspec import Struct

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.history.stored_values import StoredValue
from shader_assets.engine.files import replace_files
from shader_assets.planning.plan import NO_GPUS

_ENTRY = "asset_keys"


class _Keys(Struct, frozen=True):
    """The project's present and removed assets, each as the path of its key by its name."""

    present: dict[str, list[str]] = {}
    removed: dict[str, list[str]] = {}


def mark_removed(events: EventLog, graph: Graph) -> None:
    """Records an observation on each asset that has gone from `graph`, and on each that has come back.

    It also updates the stored list of keys. An asset that never had an event is simply forgotten.
    """
    instance, stored = events.instance, StoredValue(events, _ENTRY, _Keys)
    old = stored.read() or _Keys()
    known = old.removed | old.present | {name: list(key.path) for name, key in events.names.keys.items()}
    present = {name: path for name, path in known.items() if name in graph.assets or name in graph.sources}
    if os.environ.get(NO_GPUS) == "1":  # The graph lacks the GPU assets, but the project still has them.
        present |= {name: path for name, path in old.present.items() if name.endswith(".gpu")}
    removed = {
        name: path
        for name, path in known.items()
        if name not in present and (name in old.removed or instance.has_asset_key(dg.AssetKey(path)))
    }
    if removed != graph.shape.removed:
        # The definitions load them from this file. Without a definition, a page shows only a green tick.
        replace_files({str(graph.removed_file): msgspec.json.encode(removed)})
    if _Keys(present, removed) == old:
        return
    for names, status, description in (
        (removed.keys() - old.removed.keys(), "removed", "Removed: the project no longer has it."),
        (present.keys() & old.removed.keys(), "restored", "The project has it again."),
    ):
        for key in (dg.AssetKey(known[name]) for name in sorted(names)):
            instance.report_runless_asset_event(dg.AssetObservation(key, description, {"status": status}))
    summary = f"The project has {len(present)} assets, and {len(removed)} removed."
    stored.write(_Keys(present, removed), summary)


def keys_of_removed(events: EventLog) -> dict[str, dg.AssetKey]:
    """Returns the key of each removed asset that still has a history, by name, as of `mark_removed`."""
    keys = StoredValue(events, _ENTRY, _Keys).read() or _Keys()
    return {name: dg.AssetKey(path) for name, path in keys.removed.items()}


def wipe_removed(events: EventLog, graph: Graph) -> list[str]:
    """Deletes the history of all assets that the project no longer has, and returns their names."""
    mark_removed(events, graph)
    instance, stored = events.instance, StoredValue(events, _ENTRY, _Keys)
    keys = stored.read() or _Keys()
    if keys.removed:
        instance.wipe_assets([dg.AssetKey(path) for path in keys.removed.values()])
        stored.write(_Keys(keys.present), f"Wiped {len(keys.removed)} removed assets.")
        graph.removed_file.unlink(missing_ok=True)
    return sorted(keys.removed)
