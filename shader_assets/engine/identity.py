"""A hash of the product's own code, so that no cache key needs a hand-bumped version."""

import hashlib
import os
from functools import cache

from shader_assets import folders


@cache
def code_files() -> list[str]:
    found = []
    for folder, below, files in os.walk(folders.PACKAGE):
        below[:] = sorted(name for name in below if name != "__pycache__")
        found += [os.path.join(folder, name) for name in sorted(files)]
    return found


@cache
def code_digest() -> str:
    hasher = hashlib.sha256()
    for path in code_files():
        with open(path, "rb", buffering=0) as file:
            hasher.update(file.readall() + b"\0")
    return hasher.hexdigest()
