"""Damage that keeps a file's structure, so that it gets past the first checks."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

WHOLE = [0, 1, -1, 2, 3, 4, 7, 17, 64, -64, 255, 1000, 2**15, 10**6, 2**31 - 1, -(2**31), 2**40, 2**63 - 1]
FRACTIONS = [0.0, -1.0, 0.5, 1e-30, 1e4, 1e9, 1e30, np.inf, np.nan]
TEXTS = ["", "a\nb", "x" * 5000, "../x"]
STRANGERS = [None, True, "", "7", [], [[]], {}, 0, 1.5, 10**400]


@dataclass
class Place:
    holder: Any
    key: Any

    @property
    def value(self):
        return self.holder[self.key]


def places(tree, found=None):
    """Every entry of the nested lists, dictionaries and objects. A long list gives only its first few."""
    found = [] if found is None else found
    holder = getattr(tree, "__dict__", tree)
    keys = holder if isinstance(holder, dict) else range(len(holder))[:12] if isinstance(holder, list) else ()
    for key in keys:
        if holder[key] is not None:
            found.append(Place(holder, key))
            places(holder[key], found)
    return found


def mutated(random, tree, typed):
    """A copy with one to three changes. If `typed`, each value keeps its type, as a schema demands."""
    tree = copy.deepcopy(tree)
    for _ in range(random.choice([1, 1, 2, 3])):
        everywhere = places(tree)
        if not everywhere:
            break
        place = random.choice(everywhere)
        twins = [other.value for other in everywhere if type(other.value) is type(place.value)]
        roll = random.random()
        if roll < 0.1:
            place.holder[place.key] = copy.deepcopy(random.choice(twins))
        elif roll < 0.3 and not typed:
            place.holder[place.key] = copy.deepcopy(random.choice(STRANGERS))
        else:
            place.holder[place.key] = _changed(random, place.value)
    return tree


def _changed(random, value):
    match value:
        case bool():
            return not value
        case int():
            return random.choice([*WHOLE, value + 1, value - 1, -value])
        case float():
            return random.choice([*FRACTIONS, -value])
        case str():  # protobuf's JSON form holds a large integer as text
            return (
                str(_changed(random, int(value))) if value.lstrip("-").isdecimal() else random.choice(TEXTS)
            )
        case list():
            many = value * (2000 // max(len(places(value)), 1))
            return random.choice([[], value[1:], value[:-1], value[::-1], value + value[-1:], many])
        case dict() if value:
            lost = random.choice(list(value))
            return {key: item for key, item in value.items() if key != lost}
        case np.ndarray() if value.size and value.ndim:
            return _changed_array(random, value.copy())
    return None


def _changed_array(random, array):
    if array.dtype == np.uint8 and array.size % 4 == 0:  # a buffer of 32-bit numbers
        return _changed_array(random, array.view(np.int32)).ravel().view(np.uint8)
    number = np.array(random.choice(FRACTIONS if array.dtype.kind == "f" else WHOLE)).astype(array.dtype)
    roll = random.random()
    if roll < 0.5:
        array.flat[random.randrange(array.size)] = number
        return array
    if roll < 0.7:
        return array * number
    return random.choice([array[1:], array[:0], array[..., :1], array.T, np.concatenate([array, array[:1]])])


def scratched(random, data):
    """Mostly near either end, where headers and indexes are."""
    if not data or random.random() < 0.15:
        return data[: random.randrange(len(data) + 1)]
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 5])):
        near = random.randrange(min(len(data), 400))
        at = random.choice([near, len(data) - 1 - near, random.randrange(len(data))])
        patch = random.choice([random.randbytes(1), b"\xff\xff\xff\x7f", b"\0\0\0\0", b"9999"])
        data[at : at + len(patch)] = patch
    return bytes(data)


RANDOMS = st.randoms(use_true_random=True)
