import random
from itertools import product

from shader_assets.base.subsets import Subsets

VARIANTS = list(product(["A-0", "A-1"], ["B-0", "B-1", "B-2"], ["C-0", "C-1"]))


def names(test):
    return Subsets(VARIANTS).names(index for index, traits in enumerate(VARIANTS) if test(*traits))


def test_names_only_what_matters():
    assert names(lambda a, b, c: True) == []
    assert names(lambda a, b, c: c == "C-1") == ["C-1"]
    assert names(lambda a, b, c: (a, c) == ("A-0", "C-1")) == ["A-0.C-1"]
    assert names(lambda a, b, c: b != "B-0") == ["B-1", "B-2"]
    assert names(lambda a, b, c: a == "A-1" or c == "C-1") == ["C-1", "A-1"]


def test_the_groups_mean_just_the_chosen_items():
    chance = random.Random(1)
    for _ in range(300):
        items = chance.sample(VARIANTS, chance.randint(1, len(VARIANTS)))
        chosen = set(chance.sample(range(len(items)), chance.randint(1, len(items))))
        groups = list(map(set, Subsets(items).shared(chosen)))
        assert {
            at for at, traits in enumerate(items) if any(each <= set(traits) for each in groups)
        } == chosen
