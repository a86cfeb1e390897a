"""Makes the stages of a pipeline declare their varyings so that another API can link them.

A varying is a value that one stage outputs and the next reads. `variables` reads a stage's, `pipelines` finds
which stages follow each other, `linking` works out what each must declare, and `editor` changes a module to
that. Each language's own `varyings.py` applies its API's rules with these.
"""
