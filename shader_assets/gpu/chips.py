"""The chips that `gpus` can name, and how each of Mesa's drivers is made to compile for one that is absent.

A **shim** is a small library that stands in for a GPU and its kernel driver. With it preloaded, the Vulkan
driver believes that the chip is there, and compiles exactly as it would on that hardware.
"""

import re

from msgspec import Struct

from shader_assets.base.suggestions import did_you_mean

DEVICE = "device"
"""The name for the machine's own GPU."""


class Vendor(Struct, frozen=True):
    """A maker of GPUs, with Mesa's Vulkan driver and shim for its chips."""

    chip: str
    """What messages call one of its chips."""
    driver: str
    """What messages call the driver."""
    library: str
    """A part of the name of the driver's shared library."""
    shim: str
    """The file name of Mesa's shim, or "" where we bring our own."""
    variable: str
    """The environment variable that tells the shim which chip to be."""
    arch_package: str
    """Arch Linux's package of the driver. Other distributions have one package for all."""


AMD = Vendor(
    "an AMD chip", "RADV", "vulkan_radeon.", "libamdgpu_noop_drm_shim.so", "AMDGPU_GPU_ID", "vulkan-radeon"
)
INTEL = Vendor("an Intel chip", "ANV", "vulkan_intel.", "", "INTEL_STUB_GPU_DEVICE_ID", "vulkan-intel")
ADRENO = Vendor(
    "an Adreno",
    "Turnip (Debian has it for x86-64 from Mesa 26)",
    "vulkan_freedreno.",
    "libfreedreno_noop_drm_shim.so",
    "FD_GPU_ID",
    "vulkan-freedreno",
)
NVIDIA = Vendor(
    "an NVIDIA chip",
    "NVK (Debian has it from version 13)",
    "vulkan_nouveau.",
    "libnouveau_noop_drm_shim.so",
    "NOUVEAU_CHIPSET",
    "vulkan-nouveau",
)
MALI = Vendor(
    "a Mali",
    "PanVK (Debian has it only for Arm machines)",
    "vulkan_panfrost.",
    "libpanfrost_noop_drm_shim.so",
    "PAN_GPU_ID",
    "vulkan-panfrost",
)
VENDORS = (AMD, INTEL, ADRENO, NVIDIA, MALI)


class Chip(Struct, frozen=True):
    """A chip that a driver can compile for."""

    vendor: Vendor
    ids: tuple[str, ...]
    """What the shim may call it. Mesa has renamed some of AMD's chips, so each name is tried in turn."""


_AMD_NAMES = (
    "polaris10", "polaris12", "vega10 gfx900", "raven gfx902", "vega12 gfx904", "vega20 gfx906",
    "renoir gfx90c", "mi100 arcturus gfx908", "mi200 aldebaran gfx90a", "navi10 gfx1010", "navi12 gfx1011",
    "navi14 gfx1012", "navi21 gfx1030", "navi22 gfx1031", "navi23 gfx1032", "vangogh gfx1033",
    "navi24 gfx1034", "rembrandt gfx1035", "raphael_mendocino gfx1036", "navi31 gfx1100", "navi32 gfx1101",
    "navi33 gfx1102", "phoenix gfx1103_r1 gfx1103", "phoenix2 gfx1103_r2", "strix1 gfx1150",
    "strix_halo gfx1151", "krackan1 gfx1152", "gfx1200 navi44", "gfx1201 navi48",
)  # fmt: skip
"""Each chip's names: today's in Mesa, then older ones and LLVM's."""
_INTEL_IDS = {
    "skylake skl": "1912",  # HD Graphics 530
    "tigerlake tgl": "9a49",  # Iris Xe
    "alchemist dg2": "56a0",  # Arc A770
    "meteorlake mtl": "7d55",
    "lunarlake lnl": "64a0",
    "battlemage bmg": "e20b",  # Arc B580
    "pantherlake ptl": "b080",
}
"""The PCI id of each chip, after its names. A new one may also need a line in intel_shim.c."""
_NVIDIA_IDS = {"tu102 turing": "162", "ga102 ampere": "172"}
_MALI_IDS = {"mali_g610": "a867"}

_CHIPS = {
    name: Chip(vendor, ids)
    for vendor, names, ids in (
        *((AMD, names, tuple(names.split())) for names in _AMD_NAMES),
        *((INTEL, names, (pci_id,)) for names, pci_id in _INTEL_IDS.items()),
        *((NVIDIA, names, (chipset,)) for names, chipset in _NVIDIA_IDS.items()),
        *((MALI, names, (gpu_id,)) for names, gpu_id in _MALI_IDS.items()),
    )
    for name in names.split()
}
EXAMPLES = "navi21, tigerlake, adreno750 and ga102"


def chip_named(name: str) -> Chip:
    """Returns the chip for a name in `gpus`, such as `navi31`, `gfx1100` or `adreno750`.

    A name that is not known here is taken for an AMD chip's, since a newer Mesa may know it.
    """
    if adreno := re.fullmatch(r"adreno_?(\d+)", name):
        return Chip(ADRENO, (adreno[1],))
    return _CHIPS.get(name) or Chip(AMD, (name,))


def unknown_chip(name: str) -> str:
    """Returns the message for a chip that the installed Mesa does not know, with the nearest known name."""
    if name in _CHIPS or chip_named(name).vendor is ADRENO:
        return f"this Mesa knows no chip `{name}`; docs/reference/gpu.md lists the chips of each version"
    advice = did_you_mean(name, [DEVICE, *_CHIPS, "adreno660", "adreno740", "adreno750"], likeness=0.75)
    advice = advice or f"; docs/reference/gpu.md lists names like {EXAMPLES}"
    return f"this Mesa knows no chip `{name}`{advice}"
