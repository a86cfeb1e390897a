"""The kinds of step, one a file: a recipe, and the jobs that it gives to workers.

The main process imports these files on every build, so a job imports its tools when it runs.
"""
