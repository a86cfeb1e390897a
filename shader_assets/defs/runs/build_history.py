"""A copy of the build history that runs leave in the output folder, for the sensor.

The build history says what each step last made, and from what. The engine keeps it in the cache, but the
sensor and the runs need not share a cache.
"""

import contextlib

from shader_assets.builder import Session
from shader_assets.defs.assets.graph import Graph
from shader_assets.engine import history
from shader_assets.engine.files import replace_files
from shader_assets.engine.step import Record

_FILE = "history"


def load(graph: Graph, session: Session) -> dict[str, Record]:
    """Returns the step records that runs have saved, by step id.

    The result is empty if the file is missing or damaged, or was written with another version of the package
    or of its tools than `session` has.
    """
    try:
        return history.decode((graph.bookkeeping / _FILE).read_bytes(), session.history.tools_hash) or {}
    except OSError:
        return {}


def save(graph: Graph, session: Session) -> None:
    """Merges a session's step records into the file, and drops those of steps that have gone.

    A failure to write is ignored.
    """
    records = load(graph, session) | dict(session.executor.records)
    kept = {key: record for key, record in records.items() if key in graph.by_id}
    data = history.encode(kept, session.history.tools_hash)
    with contextlib.suppress(OSError):
        replace_files({str(graph.bookkeeping / _FILE): data}, drafts_in=str(graph.bookkeeping.parent))
