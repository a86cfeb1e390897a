"""What the sensor asks of the server that runs it. `shader-assets dev` offers more than others do."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator

import dagster as dg

from shader_assets.builder import Builder
from shader_assets.defs import private_api
from shader_assets.tracking.recorder import Recorder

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


def looks(record: Callable[[], Recorder]) -> Iterator[None]:
    """When a tick looks at the project: at once, and under `dev` after each change until the next tick.

    `record` gives what the last look saw.
    """
    end = time.monotonic() + _WAIT_SECONDS
    yield
    while _DEV_PORT in os.environ and time.monotonic() < end:
        from shader_assets.watch.changes import Changes

        with contextlib.closing(Changes(record(), quiet_ms=_QUIET_MS)) as changes:
            changed = changes.wait(end - time.monotonic())
        if changed:
            yield
