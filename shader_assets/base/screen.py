"""What a build shows while it runs: a progress bar, and lines that cannot wait until its end."""

import sys

TYPE_CHECKING = False  # The server's client loads this module, and importing typing would slow it down.
if TYPE_CHECKING:
    from rich.progress import Progress


class Screen:
    """Shows a running build's progress bar and urgent lines, on standard error.

    In the build server a subclass passes each call on to the client, which has the user's terminal.
    """

    _bar: "Progress | None" = None

    def say(self, line: str) -> None:
        """Prints a line at once."""
        print(line, file=sys.stderr, flush=True)

    def draw(self, text: str, completed: int, total: int) -> None:
        """Shows the progress bar, or moves it on."""
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True)
            self._bar.add_task(text, total=total, completed=completed)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=text, completed=completed, total=total)

    def erase(self) -> None:
        """Removes the progress bar, if it is shown."""
        if self._bar:
            self._bar.stop()
            self._bar = None
