"""Translates each driver's own pipeline statistics to the common figures of `GPU_FIGURES`."""

from collections.abc import Mapping

Statistics = Mapping[str, bool | int | float]
"""What a driver reports about one program, under the driver's own names."""

RADV, _NVIDIA = 3, 4
_NAMES: dict[int, dict[str, tuple[str, ...]]] = {
    RADV: {
        "registers": ("VGPRs",),
        "occupancy": ("Subgroups per SIMD",),
        "spills": ("Spilled VGPRs", "Spilled SGPRs"),
        "scratch_bytes": ("Scratch size",),
        "shared_bytes": ("LDS size",),
        "instructions": ("Instructions",),
        "code_bytes": ("Code size",),
    },
    _NVIDIA: {
        "registers": ("Register Count",),
        "scratch_bytes": ("Local Memory Size",),
        "shared_bytes": ("Shared Memory Size",),
        "code_bytes": ("Binary Size",),
    },
}
"""By VkDriverId, the statistics whose sum is each figure. A name is not guessed for any other driver."""


def cleaned(driver_id: int, statistics: Statistics) -> dict[str, bool | int | float]:
    """Returns a copy of a driver's statistics with its known faults corrected.

    NVIDIA's Local Memory Size is cut to its lower 32 bits. `driver_id` is a VkDriverId.
    """
    found = dict(statistics)
    if driver_id == _NVIDIA and (name := "Local Memory Size") in found:
        found[name] = int(found[name]) & 0xFFFFFFFF  # The upper half is rubbish.
    return found


def figures_of(driver_id: int, statistics: Statistics) -> dict[str, int]:
    """Returns the common figures, such as `registers`, that follow from a driver's own statistics.

    A figure is absent if the driver lacks a statistic for it. An unknown VkDriverId gives no figures.
    """
    return {
        figure: int(sum(statistics[name] for name in names))
        for figure, names in _NAMES.get(driver_id, {}).items()
        if all(name in statistics for name in names)
    }
