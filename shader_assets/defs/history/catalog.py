"""Assets that the project no longer has. Dagster's catalog lists every key that has ever had an event."""

import dagster as dg
import msgspec
from msgspec import Struct

from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.loaded import Loaded
from shader_assets.defs.history.notes import Note
from shader_assets.engine.files import replace_files


class _Keys(Struct, frozen=True):
    """The path of each asset's key, by its name."""

    present: dict[str, list[str]] = {}
    removed: dict[str, list[str]] = {}


def _note(instance: dg.DagsterInstance, loaded: Loaded) -> Note[_Keys]:
    return Note(instance, loaded.names, "asset_keys", _Keys)


def _publish(graph: Graph, removed: dict[str, list[str]]) -> None:
    """For the next loading of the definitions. Without one, an asset's page shows only a green tick."""
    if removed != graph.shape.removed:
        replace_files({str(graph.removed_file): msgspec.json.encode(removed)})


def mark_removed(instance: dg.DagsterInstance, loaded: Loaded, graph: Graph) -> None:
    """Gives an observation to each asset that has gone from `graph`, and to each that has come back."""
    note = _note(instance, loaded)
    old = note.read() or _Keys()
    known = old.removed | old.present | {name: list(key.path) for name, key in loaded.names.keys.items()}
    present = {name: path for name, path in known.items() if name in graph.assets or name in graph.sources}
    removed = {
        name: path
        for name, path in known.items()
        if name not in present and (name in old.removed or instance.has_asset_key(dg.AssetKey(path)))
    }
    _publish(graph, removed)
    if _Keys(present, removed) == old:
        return
    for names, status, description in (
        (removed.keys() - old.removed.keys(), "removed", "Removed: the project no longer has it."),
        (present.keys() & old.removed.keys(), "restored", "The project has it again."),
    ):
        for key in (dg.AssetKey(known[name]) for name in sorted(names)):
            instance.report_runless_asset_event(dg.AssetObservation(key, description, {"status": status}))
    note.write(_Keys(present, removed), f"The project has {len(present)} assets, and {len(removed)} removed.")


def wipe_removed(instance: dg.DagsterInstance, loaded: Loaded) -> list[str]:
    """Deletes the history of removed assets, and gives their names."""
    graph = loaded.plan()
    mark_removed(instance, loaded, graph)
    note = _note(instance, loaded)
    keys = note.read() or _Keys()
    if keys.removed:
        instance.wipe_assets([dg.AssetKey(path) for path in keys.removed.values()])
        note.write(_Keys(keys.present), f"Wiped {len(keys.removed)} removed assets.")
        graph.removed_file.unlink(missing_ok=True)
    return sorted(keys.removed)
