"""Works out the layout of a DXIL container. `reflect.py` is the way in."""
