"""Where shader-assets keeps things outside a project."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parent


def home() -> Path:
    """The per-user folder that holds the toolchain and the default cache."""
    if given := os.environ.get("SHADER_ASSETS_HOME"):
        return Path(given).absolute()
    from platformdirs import user_cache_path

    return user_cache_path("shader-assets", appauthor=False)


def default_cache() -> Path:
    given = os.environ.get("SHADER_ASSETS_CACHE")
    return Path(given).absolute() if given else home() / "cache"
