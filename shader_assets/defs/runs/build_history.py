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


def load(graph: Graph, tools_hash: str) -> dict[str, Record]:
    """Returns the step records that runs have saved, by step id.

    `tools_hash` identifies the package's code and tools. The result is empty if the file was written with
    another hash, or is missing or damaged.
    """
    try:
        return history.decode((graph.bookkeeping / _FILE).read_bytes(), tools_hash) or {}
    except OSError:
        return {}


def save(graph: Graph, session: Session) -> None:
    """Merges a session's step records into the file, and drops those of steps that have gone.

    A failure to write is ignored.
    """
    tools_hash = session.dispatcher.tools_hash
    records = load(graph, tools_hash) | dict(session.executor.records)
    data = history.encode({key: record for key, record in records.items() if key in graph.by_id}, tools_hash)
    with contextlib.suppress(OSError):
        replace_files({str(graph.bookkeeping / _FILE): data}, drafts_in=str(graph.bookkeeping.parent))
