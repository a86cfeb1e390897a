"""Measures what each module costs on a GPU, by having a Vulkan driver compile it and reading its statistics.

`steps.py` plans the work, `jobs.py` runs it in workers, and `summary.py` gives the results to every front
end. A build of a project without `gpus` loads nothing from here.
"""
