"""What a child process needs in order to end with its parent, and how to tell that a process has crashed."""

import os
import signal
import sys

_WINDOWS_CRASHES = {
    0x80000003: "breakpoint",
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL that it needs is missing",
    0xC0000409: "aborted",
}
ACCESS_VIOLATION = 0xC0000005


def crash_reason(status: int) -> str | None:
    """Returns what ended a process with this exit status, such as "Segmentation fault", or None if it exited.

    On Windows a crash leaves the code of its exception. Programs exit with other large numbers on ordinary
    errors: DXC with 0x80004005, and slangc with 0xFFFFFFFF.
    """
    if status < 0:
        return signal.strsignal(-status)
    return _WINDOWS_CRASHES.get(status) or (f"exception {status:#x}" if status >> 28 in (12, 14) else None)


def is_library_crash(error: Exception) -> bool:
    """Returns whether an error is a crash within a shared library, which ctypes catches on Windows."""
    code = getattr(error, "winerror", None) or 0
    return isinstance(error, OSError) and bool(
        str(error).startswith("exception: ") or crash_reason(code % 2**32)
    )


def take_standard_input() -> int:
    """Returns a new file descriptor for standard input, and leaves the null device in its place.

    A thread can then wait for the parent to close that pipe. On Windows, while a thread reads standard input
    itself, loading a DLL can block for ever, since each C runtime asks about that stream when it starts.
    """
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


def end_children_with_this_process() -> None:
    """On Windows, makes all processes that this one starts from now on end when it does, however that is.

    One that crashes then also ends at once, with no dialog. Other systems have process groups for this, which
    the parent sets up and kills.
    """
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job, this_process = ctypes.c_void_p(kernel.CreateJobObjectW(None, None)), ctypes.c_void_p(-1)
        limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, which is of the class 9
        limits[4] = 0x2000  # LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(job, this_process)  # Windows closes `job` when this process ends.
