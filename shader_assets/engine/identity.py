"""A hash of the product's own code, so that no cache key needs a hand-bumped version."""

import hashlib
import os
from functools import cache

from shader_assets import folders


@cache
def code_digest() -> str:
    hasher = hashlib.sha256()
    for folder, below, files in os.walk(folders.PACKAGE):
        below[:] = sorted(name for name in below if name != "__pycache__")
        for name in sorted(files):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                hasher.update(name.encode() + b"\0" + file.readall())
    return hasher.hexdigest()
