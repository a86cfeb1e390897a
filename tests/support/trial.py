"""Lets accidents happen to one scene, and compares the output folder with a clean build's after each."""

import contextlib
import random
from collections import Counter, defaultdict
from functools import partial

from tests.support.accidents import ACCIDENTS
from tests.support.clean_build import CleanBuild
from tests.support.doors import DOORS, SERVED_DOORS
from tests.support.resident import Servers
from tests.support.scene import Scene


class TrialFailed(AssertionError):
    """Its text has the seed and the steps that led there."""


class Trial:
    def __init__(self, top, seed):
        self._seed, self._chance = seed, random.Random(seed)
        self._scene = Scene(top, self._chance)
        self._scene.notes.clear()
        self._clean = self._scene.clean = CleanBuild(self._scene)
        self._story = []
        self._servers = defaultdict(Servers)
        """Those of each door that has any. They stay while other doors have their turns."""
        self.steps = []
        """The door and the kind of each."""

    def __enter__(self):
        return self

    def __exit__(self, _type, error, _traceback):
        with contextlib.closing(self._clean):
            for servers in self._servers.values():
                servers.close()
            if error is None:
                self._clean.confirm()
        if isinstance(error, Exception):
            self._write_down_notes()
            lines = [*self._story, f"seed {self._seed} fails at step {len(self.steps)}: {error}"]
            raise TrialFailed("\n".join(lines)) from error

    def shuffled(self, door, kinds):
        """Each of the kinds that can happen at this door, once."""
        deck = [kind for kind in kinds if door in ACCIDENTS[kind].doors]
        self._chance.shuffle(deck)
        return deck

    def run(self, door_name, kinds):
        with self.through(door_name) as meet:
            meet(kinds)

    @contextlib.contextmanager
    def through(self, door_name):
        """Builds by one door, and yields a function that lets the given kinds of accident happen there."""
        self._story.append(f"by {door_name}:")
        self._scene.servers = self._servers[door_name] if door_name in SERVED_DOORS else None
        with contextlib.closing(DOORS[door_name](self._scene)) as door:
            door.judge(self._expected())
            yield partial(self._meet, door, door_name)
        self._scene.servers = None

    def served_counts(self):
        """Returns `Servers.counts` for all doors together."""
        return sum((servers.counts() for servers in self._servers.values()), Counter())

    def require_serving(self):
        """Fails unless servers did half of the builds that they were offered, and a tenth with a kept plan.

        A client that always fell back to its own process would pass every other check.
        """
        counts = self.served_counts()
        is_enough = counts["alone"] <= counts.total() / 2 and counts["kept"] >= counts.total() / 10
        assert is_enough and (counts or not self._servers), f"too few builds were served: {dict(counts)}"

    def _meet(self, door, door_name, kinds):
        for kind in kinds:
            # With a build of its own, which would otherwise make up for an accident that was missed.
            if self._scene.restock():
                self._story.append("       restock")
                door.judge(self._expected())
            self.steps.append((door_name, kind))
            self._story.append(f"{len(self.steps):6} {kind}")
            self._step(door, ACCIDENTS[kind])

    def _step(self, door, accident):
        errors = accident.happen(self._scene, door)
        with door.held() if accident.mid_build else contextlib.nullcontext():
            first = next(errors)
        if not accident.shows_in_times:
            door.excuse()
        door.judge_accident(self._expected(first))
        for error in errors:
            door.judge(self._expected(error))

    def _expected(self, error=None):
        self._write_down_notes()
        return self._clean.expected(error)

    def _write_down_notes(self):
        if self._scene.notes:
            self._story.append("         " + "; ".join(self._scene.notes))
            self._scene.notes.clear()
