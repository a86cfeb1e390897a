"""Prepares Dagster's home: the folder in which it keeps its settings, dagster.yaml, and its history."""

import json
import os
import re
import stat
from pathlib import Path

_OURS = "  # `shader-assets dev` keeps this line current"
"""The comment by which `prepare` knows the one line of a dagster.yaml that it may change."""
_COORDINATOR = """\
# Only a backfill's runs wait in the queue. Any other starts at once.
run_coordinator:
  module: shader_assets.defs.run_queue
  class: BackfillQueue
  config:
    dequeue_interval_seconds: 1
"""
_FORMER_COORDINATOR = """\
# By default the queue holds each run for up to five seconds.
run_coordinator:
  module: dagster.core.run_coordinator
  class: DefaultRunCoordinator
"""
"""What earlier releases wrote. It has no queue, which the UI's Materialize dialog warns about."""
_SETTINGS = """\
# Written once by `shader-assets dev`, and yours to edit.
telemetry:
  enabled: false
nux:
  enabled: false

# Dagster's own SQLite files, with connections that stay open.
event_log_storage:
  module: shader_assets.defs.storage
  class: PooledEventLogStorage
  config:
{base_dir}

{coordinator}
# Compilers' messages are events, so there is no output to capture.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Keeps the terminal free of a line for every event. The UI has them all.
python_logs:
  python_log_level: INFO

# No shader has a freshness policy, and Dagster would go through all assets twice a minute to see that.
freshness:
  enabled: false

# The sensor looks every few seconds.
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""


def prepare(home: Path) -> None:
    """Creates the folder `home`, and writes a dagster.yaml there if it has none.

    In a file that it wrote earlier, it updates the history's path, in case the folder has moved, and a run
    coordinator that stands exactly as an earlier release wrote it. A read-only file keeps that coordinator,
    which works too.
    """
    home.mkdir(parents=True, exist_ok=True)
    base_dir = f"    base_dir: {json.dumps(str(home / 'history' / 'runs'), ensure_ascii=False)}{_OURS}"
    file = home / "dagster.yaml"
    if file.exists():
        old = file.read_bytes()
        ours = rb"^ *base_dir: .*" + re.escape(_OURS.encode())
        new, is_ours = re.subn(ours, lambda _: base_dir.encode(), old, flags=re.MULTILINE)
        is_writable = file.stat().st_mode & stat.S_IWUSR and os.access(file, os.W_OK)
        for end in ("\n", "\r\n") if is_ours and is_writable else ():
            former, present = (
                f"{text}\n".replace("\n", end).encode() for text in (_FORMER_COORDINATOR, _COORDINATOR)
            )
            new = new.replace(former, present)
        if new != old:
            file.write_bytes(new)
    elif not (home / "dagster.yml").exists():
        file.write_text(_SETTINGS.format(base_dir=base_dir, coordinator=_COORDINATOR), encoding="utf-8")
