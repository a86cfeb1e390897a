"""Starts a pool of workers when the first job needs one, and keeps it for later builds."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from shader_assets.engine.dispatch import Pool
from shader_assets.engine.identity import tools_hash
from shader_assets.toolchain import install
from shader_assets.tracking.programs import is_script
from shader_assets.tracking.recorder import Recorder


def cores() -> int:
    """Returns how many processor cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _prepare_worker(programs: Sequence[install.Program]) -> str:
    """Installs the toolchain on a cluster's worker, and returns the hash of that worker's code and tools.

    It covers what the worker has at the paths of the client's `programs`. One that it lacks fails only the
    jobs that run it.
    """
    install.prefix()
    found = (install.find_program(program.path, Path()) or program for program in programs)
    return " ".join([tools_hash(Recorder()), *(program.build for program in found)])


class WarmPool:
    """The workers of one project: `jobs` local processes, or the Dask cluster at the address `scheduler`.

    Local workers have their temporary files where the first build says, and run in the current folder. With a
    `home` they use that folder for both, so that they hold on to none of the user's between builds.
    """

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, home: Path | None = None
    ) -> None:
        self.jobs, self.scheduler, self._home = jobs or cores(), scheduler, home
        self._pool: Pool | None = None
        self._tools: Mapping[str, str] = {}

    @property
    def is_started(self) -> bool:
        """Whether there are workers."""
        return self._pool is not None

    def fits(self, tools: Mapping[str, str]) -> bool:
        """Returns whether there are workers that can serve a build with these `Recorder.tools`.

        Workers would go on with the libraries that they have loaded, whatever has become of their files.
        """
        return self.is_started and tools.items() <= self._tools.items()

    def begin(self, tools: Mapping[str, str]) -> None:
        """Gets ready for another build, which uses these `Recorder.tools`."""
        if self._pool and self.fits(tools):
            self._pool.begin()
        else:
            self.close()
            self._tools = tools

    def get(
        self, timeout: float, memory: int, scratch: Path | None, programs: Sequence[install.Program] = ()
    ) -> Pool:
        """Returns the pool, and sets its limits for a job.

        The first call makes the pool, and for local workers installs the toolchain if need be. `scratch` is
        where they put a folder for temporary files. A cluster's workers must have the same `programs`.
        """
        if self._pool is None and self.scheduler:
            from shader_assets.engine.cluster import ClusterPool

            # A script's hash covers the variables that it names, which differ from machine to machine.
            programs = [program for program in programs if not is_script(program.path)]
            wanted = " ".join([tools_hash(Recorder()), *(program.build for program in programs)])
            self._pool = ClusterPool(self.scheduler, partial(_prepare_worker, programs), wanted)
        elif self._pool is None:
            from shader_assets.engine.pool import LocalPool

            install.prefix()  # Here, where its progress bar can be seen.
            self._pool = LocalPool(self.jobs, self._home or scratch, self._home)
        self._pool.timeout, self._pool.memory = timeout, memory
        return self._pool

    def close(self) -> None:
        """Ends the workers. A later build starts new ones."""
        if self._pool:
            self._pool.close()
            self._pool = None
