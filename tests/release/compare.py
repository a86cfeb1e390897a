import json


def lost(old, new, place=""):
    """Where `new` lacks or contradicts something in `old`. Only tables may have gained items."""
    if isinstance(old, dict) and isinstance(new, dict):
        new = {str(key): value for key, value in new.items()}
        gone = [f"{place}/{key} is gone" for key in old if key not in new]
        return gone + [
            each for key in old if key in new for each in lost(old[key], new[key], f"{place}/{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return lost({str(index): each for index, each in enumerate(old)}, dict(enumerate(new)), place)
    return [] if old == new else [f"{place} was {json.dumps(old)}, and is {json.dumps(new)}"]
