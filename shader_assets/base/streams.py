"""Sets up the standard streams for the command line, and stands in for them in the build server."""

import io
import sys


def set_up() -> None:
    """Makes the standard streams print a file's name as it is on disk, so that a script can use it.

    On Windows that is in UTF-8. A pipe there would have a code page such as 1252, and CRLF line ends.
    """
    for stream, errors in ((sys.stdout, sys.getfilesystemencodeerrors()), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=sys.getfilesystemencoding(), errors=errors, newline="\n")


class HeldBack(io.RawIOBase):
    """Stands in for a client's standard output or error, and collects what is written in `output`."""

    def __init__(self, output: list[tuple[bool, bytes]], is_error: bool) -> None:
        self._output, self._is_error = output, is_error
        self.is_terminal = False

    def writable(self) -> bool:
        """Returns True."""
        return True

    def isatty(self) -> bool:
        """Returns whether the client's stream is a terminal."""
        return self.is_terminal

    def write(self, data: bytes) -> int:  # type: ignore[override]
        """Keeps the bytes for the client, with whether they are for standard error. Returns their number."""
        self._output.append((self._is_error, bytes(data)))
        return len(data)


def are_held_back() -> bool:
    """Returns whether the user will see what is printed now only when the command has ended."""
    return isinstance(getattr(sys.stderr, "buffer", None), HeldBack)
