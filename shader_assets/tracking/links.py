"""Where a path really leads, and by which links. A change to any of those changes what the path means."""

import os

from msgspec import Struct

_MOST_LINKS = 40


class Route(Struct, frozen=True, gc=False):
    end: str
    """The real path, or that of the first thing on the way that is missing."""
    links: tuple[str, ...] = ()
    """The real path of each link itself."""
    arrives: bool = True


class Routes:
    """It looks at each folder once."""

    def __init__(self) -> None:
        self._of_folders: dict[str, Route] = {}

    def to(self, path: str) -> Route:
        """`path` is absolute."""
        folder, name = os.path.split(path)
        if folder not in self._of_folders:
            self._of_folders[folder] = _follow(Route(""), folder)
        return _follow(self._of_folders[folder], name)


def _follow(start: Route, path: str) -> Route:
    if not start.arrives:
        return start
    here, links, ahead = start.end, start.links, _names(path)
    while ahead:
        if (name := ahead.pop()) == os.pardir:
            here = os.path.dirname(here)
            continue
        try:
            target = os.readlink(step := os.path.join(here, name))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return Route(step, links, arrives=False)
        except OSError:
            here = step
            continue
        if len(links := (*links, step)) > _MOST_LINKS:
            return Route(step, links, arrives=False)
        ahead += _names(target)
    return Route(here, links)


def _names(path: str) -> list[str]:
    """The last first. An absolute path's first is its root."""
    drive, rest = os.path.splitdrive(path.replace("/", os.sep))
    names = [name for name in reversed(rest.split(os.sep)) if name not in ("", os.curdir)]
    return [*names, drive + os.sep] if os.path.isabs(path) else names
