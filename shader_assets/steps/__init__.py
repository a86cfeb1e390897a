"""The steps that every set has: compiling, editing, manifests, pipelines and budgets.

The main process imports these files on every build, so a job imports its tools when it runs.
"""
