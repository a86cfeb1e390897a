"""The manifest: the JSON file beside each module, with its origin and layout. Makes, writes and reads it.

spirv/manifest.schema.json is generated from `Manifest`.
"""

from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from shader_assets.base import documents
from shader_assets.errors import ShaderError
from shader_assets.layout.fingerprint import fingerprint
from shader_assets.layout.model import (
    Block,
    Descriptor,
    EntryPoint,
    Export,
    Layout,
    PushBlock,
    RawType,
    RootSignature,
    SpecConstant,
    Subobject,
)

FORMAT: Literal["shader-assets.manifest"] = "shader-assets.manifest"
VERSION: Literal[1] = 1
_ONLY_FOR_DXIL = ("shader_model", "root_signature", "subobjects")


class Manifest(Struct, frozen=True, kw_only=True):
    """Where a SPIR-V or DXIL module came from, and its layout."""

    format: Literal["shader-assets.manifest"]
    version: Literal[1]
    source: str | None
    entry: str | None = None
    target: str | None
    variant: dict[str, str] | None
    spirv_sha256: str | UnsetType = UNSET
    dxil_sha256: str | UnsetType = UNSET
    layout_fingerprint: str
    capabilities: tuple[str, ...]
    extensions: tuple[str, ...]
    entry_points: tuple[EntryPoint, ...]
    descriptors: tuple[Descriptor, ...]
    push_constants: tuple[PushBlock, ...]
    spec_constants: tuple[SpecConstant, ...]
    exports: tuple[Export, ...]
    referenced: tuple[Block, ...] = ()
    shader_records: tuple[Block, ...] = ()
    features: tuple[str, ...] = ()
    raw_types: tuple[RawType, ...] = ()
    shader_model: str | UnsetType = UNSET
    root_signature: RootSignature | UnsetType | None = UNSET
    subobjects: tuple[Subobject, ...] | UnsetType = UNSET

    def __post_init__(self) -> None:
        if (self.spirv_sha256 is UNSET) == (self.dxil_sha256 is UNSET):
            raise ValueError("it must have either `spirv_sha256` or `dxil_sha256`")

    @property
    def sha256(self) -> str:
        """The hash of the module, whether that is SPIR-V or DXIL."""
        return str(self.dxil_sha256 if self.spirv_sha256 is UNSET else self.spirv_sha256)

    @property
    def layout(self) -> Layout:
        """The manifest's layout fields alone, without the module's origin and hashes."""
        fields = ((name, getattr(self, name)) for name in Layout.__struct_fields__)
        return Layout(**{name: value for name, value in fields if value is not UNSET})


class NotAManifestError(ShaderError):
    """The error for a file that is sound JSON, but of some other format than a manifest."""


class _Header(Struct):
    """The two keys that are read first, to tell whether a JSON file is a manifest of a known version."""

    format: object = None
    version: object = None


def make(
    layout: Layout,
    *,
    sha256: str,
    source: str | None = None,
    target: str | None = None,
    variant: Mapping[str, str] | None = None,
    entry: str | None = None,
) -> Manifest:
    """Returns the manifest of a module with this layout and hash, and works out the layout's fingerprint.

    `variant` gives the value of each of the variant's defines. A module that was only reflected has no
    source, target, variant or entry.
    """
    fields = msgspec.structs.asdict(layout)
    if layout.shader_model is None:
        fields |= dict.fromkeys(_ONLY_FOR_DXIL, UNSET)
    return Manifest(
        format=FORMAT,
        version=VERSION,
        source=source,
        entry=entry,
        target=target,
        variant=None if variant is None else dict(sorted(variant.items())),
        spirv_sha256=UNSET if layout.shader_model else sha256,
        dxil_sha256=sha256 if layout.shader_model else UNSET,
        layout_fingerprint=fingerprint(layout),
        **fields,
    )


def encode(manifest: Manifest) -> bytes:
    """Returns a manifest as the indented JSON of its file."""
    return documents.indented(manifest)


def decode(data: bytes, path: str) -> Manifest:
    """Returns the manifest in the JSON `data`. Keys that this version does not know are skipped.

    Raises NotAManifestError for JSON of another format, and ShaderError for a damaged manifest or one of a
    newer version. `path` is only for those messages.
    """
    try:
        text = data.decode("utf-8-sig")
        header = msgspec.json.decode(text, type=_Header | list[object])
        if not isinstance(header, _Header) or header.format != FORMAT:
            raise NotAManifestError(f'this is not a manifest: its "format" is not "{FORMAT}"', path)
        if isinstance(header.version, int) and header.version > VERSION:
            raise ShaderError(
                f"this manifest has version {header.version}, and this shader-assets reads version "
                f"{VERSION}: upgrade shader-assets",
                path,
            )
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ShaderError(f"cannot read the manifest: {error}", path) from None
    except RecursionError:
        raise ShaderError("cannot read the manifest: it nests too deeply", path) from None


def schema() -> bytes:
    """Returns the JSON Schema of a manifest, which is the text of spirv/manifest.schema.json."""
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return documents.indented(header | msgspec.json.schema(Manifest))
