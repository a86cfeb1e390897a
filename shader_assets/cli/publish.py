"""Writes the files of commands that have no output folder of their own to keep."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from shader_assets.errors import ShaderAssetsError


def publish(files: Mapping[Path, bytes]) -> None:
    """Renames each file into place, in order, and only after all have been written out."""
    drafts: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            if path.exists() and not path.is_file():
                path.write_bytes(data)  # A device or a pipe is not to be replaced, and a folder fails here.
                continue
            path = Path(os.path.realpath(path))
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".draft-{os.getpid()}-{len(drafts)}")
            drafts[path].write_bytes(data)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise ShaderAssetsError(f"cannot write it: {error.strerror}", str(path)) from None
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
