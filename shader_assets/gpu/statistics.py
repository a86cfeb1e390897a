"""Translates each driver's own pipeline statistics to the common figures of `GPU_FIGURES`."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

Statistics = Mapping[str, bool | int | float]
"""What a driver reports about one program, under the driver's own names."""

# The values of VkDriverId.
_AMD_WINDOWS, _AMDVLK, RADV, _NVIDIA, _ANV, _TURNIP, _PANVK, _NVK = 1, 2, 3, 4, 6, 18, 20, 24

_AMD_OWN = {
    "registers": {"numUsedVgprs": 1},
    "scratch_bytes": {"scratchMemUsageInBytes": 1},
    "shared_bytes": {"ldsUsageSizeInBytes": 1},
}
_NAMES: dict[int, dict[str, dict[str, int]]] = {
    _AMD_WINDOWS: _AMD_OWN,
    _AMDVLK: _AMD_OWN,
    RADV: {
        "registers": {"VGPRs": 1},
        "occupancy": {"Subgroups per SIMD": 1},
        "spills": {"Spilled VGPRs": 1, "Spilled SGPRs": 1},
        "scratch_bytes": {"Scratch size": 1},
        "shared_bytes": {"LDS size": 1},
        "instructions": {"Instructions": 1},
        "code_bytes": {"Code size": 1},
    },
    _NVIDIA: {
        "registers": {"Register Count": 1},
        "scratch_bytes": {"Local Memory Size": 1},
        "shared_bytes": {"Shared Memory Size": 1},
        "code_bytes": {"Binary Size": 1},
    },
    _ANV: {  # Its registers are those of a whole thread, which runs 8, 16 or 32 invocations.
        "spills": {"Spills": 1, "Spill Count": 1},
        "scratch_bytes": {"Scratch Memory Size": 1},
        "shared_bytes": {"Workgroup Memory Size": 1},
        "instructions": {"Instructions": 1, "Instruction Count": 1},
        "code_bytes": {"Code size": 1},
    },
    _TURNIP: {
        "registers": {"Registers used": 4},  # It counts vectors of four.
        "occupancy": {"Max Waves Per Core": 1},
        "spills": {"STP Count": 1},  # Stores to private memory, which is what ANV counts too.
        "instructions": {"Instruction Count": 1},
        "code_bytes": {"Code size": 4},  # It counts words.
    },
    _PANVK: {
        "registers": {"Registers used": 1},
        "occupancy": {"Threads": 1},  # 2 if a core can run all its threads, and 1 if only half.
        "spills": {"Spills": 1},
        "instructions": {"Instructions": 1},
        "code_bytes": {"Code size": 1},
    },
    _NVK: {
        "registers": {"Number of GPRs": 1},
        "occupancy": {"Max warps/SM": 1},
        "spills": {"Spills to memory": 1},
        "scratch_bytes": {"SLM size": 1, "SLM Size": 1},  # Here that is local memory, and not shared.
        "instructions": {"Instruction count": 1},
        "code_bytes": {"Code size": 1, "Code Size": 1},
    },
}
"""By VkDriverId and figure, the statistics that add up to the figure, each with the factor for its unit.

Where Mesa has renamed a statistic, both names are listed. A name is not guessed for any other driver.
"""


class Program(Struct, frozen=True):
    """The machine code for one or more stages of a pipeline, which Vulkan calls a pipeline executable."""

    name: str
    stage_flags: int
    subgroup_size: int
    statistics: dict[str, bool | int | float]


def representative(driver_id: int, programs: Sequence[Program]) -> Sequence[Program]:
    """Returns those among one stage's programs whose figures stand for the shader. Mostly that is all.

    Intel's driver compiles a fragment shader for several SIMD widths, and leaves the wide ones out as it gets
    heavier, which would look like a gain. The narrowest is always there, and is the only one that may spill.
    """
    if driver_id == _ANV:
        return sorted(programs, key=lambda program: program.subgroup_size)[:1]
    return programs


def cleaned(driver_id: int, statistics: Statistics) -> dict[str, bool | int | float]:
    """Returns a copy of a driver's statistics with the known faults of that VkDriverId corrected."""
    found = dict(statistics)
    if driver_id == _NVIDIA and (name := "Local Memory Size") in found:
        found[name] = int(found[name]) & 0xFFFFFFFF  # The upper half is rubbish.
    # Since it has renamed its statistics, ANV no longer fills this one in: it is 0 even beside spills.
    if driver_id == _ANV and "Spills" in found and found.get(name := "Scratch Memory Size") == 0:
        del found[name]
    return found


def figures_of(driver_id: int, statistics: Statistics) -> dict[str, int]:
    """Returns the common figures, such as `registers`, that follow from a driver's own statistics.

    A figure is absent if the driver has no statistic for it. An unknown VkDriverId gives no figures.
    """
    return {
        figure: int(sum(terms))
        for figure, factors in _NAMES.get(driver_id, {}).items()
        if (terms := [statistics[name] * factor for name, factor in factors.items() if name in statistics])
    }
