"""Makes the compilers' source-level debug information valid, portable and right, for `debug = "source"`.

`mend.py` is the way in. `files.py` names and embeds the sources, `places.py` corrects lines and columns, and
`version.py` keeps to what every driver and debugger reads.
"""
