"""Which Dagster assets a project has, and what they are called.

An asset is a named product whose history Dagster keeps, such as a shader's `.spv` file. A partition is a
slice of an asset that is built by itself: here, one target. A check is a named test that belongs to an asset.
"""
