"""What the sensor asks of the server that runs it. `shader-assets dev` offers more than others do."""

import contextlib
import os
import time
from collections.abc import Iterator

import dagster as dg

from shader_assets.builder import Builder
from shader_assets.defs import private_api
from shader_assets.defs.graph import Graph

_DEV_PORT = "SHADER_ASSETS_DEV_PORT"
_LOCATION = "shaders"
# The daemon starts a tick every five seconds, if the last has ended by then.
_WAIT_SECONDS = 4.3
_QUIET_MS = 20


def reload(context: dg.SensorEvaluationContext) -> bool:
    """Has the definitions loaded again, as the UI's button does. False if this server cannot."""
    if port := os.environ.get(_DEV_PORT):
        from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError

        with contextlib.suppress(DagsterGraphQLClientError):  # The daemon may be up before the UI is.
            DagsterGraphQLClient("127.0.0.1", int(port)).reload_repository_location(_LOCATION)
            return True
        return False
    return private_api.reload_location(context)


def workers(builder: Builder) -> contextlib.AbstractContextManager[object]:
    """Around a tick. Under `dev` the builder's workers stay warm for the next."""
    return contextlib.nullcontext() if _DEV_PORT in os.environ else builder


def looks(graph: Graph) -> Iterator[None]:
    """When a tick looks at the project: at once, and under `dev` after each save until the next tick."""
    if _DEV_PORT not in os.environ:
        yield
        return
    import watchfiles

    end, root = time.monotonic() + _WAIT_SECONDS, graph.project.root
    files = (root / file for source in graph.sources.values() for file in source.files)
    folders = {root, *(file.parent for file in files), *(root / each for each in graph.project.folders)}
    events = watchfiles.watch(
        *filter(os.path.isdir, folders),
        watch_filter=None,
        recursive=False,
        step=_QUIET_MS,
        rust_timeout=_QUIET_MS,
        yield_on_timeout=True,
    )
    with contextlib.closing(events):
        next(events)  # The watch is set, so no save can slip in before the first look.
        yield
        while time.monotonic() < end:
            if next(events):
                yield
