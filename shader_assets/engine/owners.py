"""Makes sure that no two outputs are published at one path."""

import sys
from collections.abc import Sequence

from msgspec import structs

from shader_assets.engine.step import Step
from shader_assets.errors import ConfigError

_IGNORES_CASE = sys.platform in ("win32", "darwin")


def refuse_shared_paths(steps: Sequence[Step]) -> list[Step]:
    """Returns the steps, with each path that two outputs would share entered in `Step.refused`.

    Such a step fails when it comes to publish the file. Raises ConfigError if two steps have one id.
    """
    by_id: dict[str, Step] = {}
    owners: dict[str, tuple[Step, str]] = {}
    refused: dict[str, dict[str, str]] = {}
    for step in steps:
        if (other := by_id.setdefault(step.id, step)) is not step:
            raise ConfigError(
                f"{other.name} and {step.name} would both be the asset {step.asset}; rename one"
            )
        for path in step.files:
            key = path.lower() if _IGNORES_CASE else path
            if key not in owners:
                owners[key] = step, path
                continue
            other, others_path = owners[key]
            both = (
                f"two outputs of {step.name}" if other.name == step.name else f"{other.name} and {step.name}"
            )
            # Where a file stands among the user's, a setting chose its path, and is the thing to change.
            kind = other.kind if other.kind.among_user_files else step.kind
            of_sets = other.kind.scope == step.kind.scope == "set"
            advice = "rename one of the sets" if of_sets else kind.if_path_is_shared
            if other.partition != step.partition:  # Only a pattern can give two targets one path.
                advice = (
                    f"they are for {other.partition} and {step.partition}, so put {{target}} in "
                    f"`{kind.placed_by}`, or give each target a set with its own"
                )
            start = " (from the output folder)" * kind.among_user_files
            text = f"{both} would both be written to {path}{start}; {advice}"
            for owner, own_path, rival in ((other, others_path, step), (step, path, other)):
                # Only a compile tells whether an optional file exists, so its step alone has to fail.
                if owner.optional_files or not rival.optional_files:
                    refused.setdefault(owner.id, {})[own_path] = text
    return [structs.replace(step, refused=refused[step.id]) if step.id in refused else step for step in steps]
