"""The hook with which a team gives the assets its own keys, groups, owners and tags."""

from collections.abc import Mapping, Sequence

import dagster as dg
from msgspec import Struct


class ShaderAsset(Struct, frozen=True):
    """What a `ShaderTranslator` is told about one asset."""

    name: str
    """Such as `forward/lit.frag.spv` or `source/include/brdf.glsl`."""
    stage: str
    """The value of its tag `stage`."""
    set: str | None
    """None for the report and for includes."""
    source: str | None
    """The path of the shader or include that it is about, if that is one file."""
    key: dg.AssetKey
    """Its key by default, with any prefix."""
    group: str


class ShaderTranslator:
    """Chooses each asset's key, group, owners and tags.

    Subclass it, and pass an instance to `build_definitions`.
    """

    def get_asset_key(self, asset: ShaderAsset) -> dg.AssetKey:
        """Returns the asset's Dagster key: by default `asset.key`. No two assets may get the same."""
        return asset.key

    def get_group_name(self, asset: ShaderAsset) -> str:
        """Returns the group in which the UI shows the asset."""
        return asset.group

    def get_owners(self, asset: ShaderAsset) -> Sequence[str]:
        """Returns the asset's owners, as email addresses or as `team:NAME`."""
        return ()

    def get_tags(self, asset: ShaderAsset) -> Mapping[str, str]:
        """Returns further tags for the asset. It always has the tag `stage` too."""
        return {}
