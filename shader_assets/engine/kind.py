"""What a kind of step is. kinds.py has the table of kinds, which the engine never reads."""

from typing import Literal

from msgspec import Struct

Scope = Literal["shader", "set"]


class Kind(Struct, frozen=True, eq=False):
    """A sort of step, such as compiling or writing C++ arrays, with the names of its assets and files."""

    name: str
    """As `emit` and `skip` spell it. Dagster shows it as the tag `stage`."""
    scope: Scope
    """Whether there is a step for each shader, or one for the whole set."""
    asset_name: str
    """The name of a step's asset within its set. `{}` is replaced by the shader's path or the set's name."""
    suffixes: tuple[str, ...] = ()
    """What follows a module's path, or the set's name, in each file that a step publishes, in their order."""
    label: str = ""
    """Dagster's badge, such as `json`. Without one, the steps are no assets. `kinds.BYTECODE` stands for
    `spirv`, `dxil` or both, as the asset's targets have them."""
    description: str = ""
    """The asset's description in Dagster. `{}` is replaced by the shader or the set, and `{bytecode}`
    by SPIR-V, DXIL or both."""
    signature: str = ""
    """Text near the start of its files, or of a module's last file, that tells them from a user's."""
    magic: tuple[bytes, ...] = ()
    """For binary files that have no room for a `signature`: the bytes that one may begin with."""
    form: bytes = b""
    """For files that other tools write too: a regular expression that the whole of one matches."""
    split: bool = False
    """Whether the file with its last suffix may have further parts, which are named by `kinds.PART`."""
    format: str | None = None
    """For a kind that `emit` can name: the Python module whose `add_steps` plans its steps."""
    checks: str = ""
    """For a kind that passes or fails a set's shaders: what it checks, as messages call it."""
    needs_driver: bool = False
    """Whether its steps need a GPU driver. Their results depend on the machine, so no output follows them."""
    placed_by: str = ""
    """For files that stand among the user's own: the setting that gives their paths, such as `copy_to`."""
    is_archived: bool = False
    """Whether its files are named by a hash, so that a plan cannot list them, and are never removed."""
    suffixes_by_target: dict[str, tuple[str, ...]] = {}
    """The targets for which its files have other `suffixes`, as a module for Direct3D has."""
    asset_names_by_target: dict[str, str] = {}
    """The targets for which its steps have another `asset_name`, and so make an asset of their own."""
    from_spirv: bool = False
    """Whether its files are made from SPIR-V, so that a target with none does without them."""
    if_path_is_taken: str = (
        "shader-assets did not write it; move or delete it, or choose another output folder"
    )
    """How the error ends when another file is in the way of one of its files."""
    if_path_is_shared: str = "rename a file, an entry point or a variant"
    """The advice when two outputs would be written to one path."""

    @property
    def is_asset(self) -> bool:
        """Whether its steps are Dagster assets.

        A step that is no asset publishes nothing, and Dagster shows it as part of the steps that need it.
        """
        return bool(self.label)

    @property
    def among_user_files(self) -> bool:
        """Whether its files stand among the user's own, so that one is replaced only if its content fits."""
        return bool(self.placed_by)

    def asset(self, set_name: str, source: str | None = None, target: str = "") -> str:
        """Returns the asset name of one shader's step, as in `forward/lit.frag.spv`, or else of the set's."""
        return f"{set_name}/{self.asset_name_for(target).format(source or set_name)}"

    def asset_name_for(self, target: str) -> str:
        """Returns the `asset_name` that its steps have for one target."""
        return self.asset_names_by_target.get(target, self.asset_name)

    def paths(self, target: str, set_name: str, module: str | None = None) -> list[str]:
        """Returns where in the output folder this kind's files go: those of one module, or else the set's."""
        stem = f"{target}/{set_name}/{module}" if module else f"{target}/{set_name}"
        return [stem + suffix for suffix in self.suffixes_by_target.get(target, self.suffixes)]
