"""Sets up the standard streams for the command line."""

import io
import sys


def set_up() -> None:
    """Makes the standard streams print a file's name as it is on disk, so that a script can use it.

    On Windows that is in UTF-8. A pipe there would have a code page such as 1252, and CRLF line ends.
    """
    for stream, errors in ((sys.stdout, sys.getfilesystemencodeerrors()), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=sys.getfilesystemencoding(), errors=errors, newline="\n")
