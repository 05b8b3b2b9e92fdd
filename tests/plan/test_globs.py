from itertools import product

import pytest

from abreast.plan.globs import within
from abreast.schema.names import any_fits


def words(letters, longest):
    return ["".join(word) for length in range(1, longest + 1) for word in product(letters, repeat=length)]


@pytest.mark.parametrize(
    ("glob", "wide"),
    [("bert", "BERT"), ("bert-large", "bert*"), ("bert-*", "bert*"), ("b[ae]rt", "*"), ("bert", "b?rt"), ("a?", "a?")],
)
def test_an_equal_or_plainly_narrower_glob_is_within(glob, wide):
    assert within(glob, ["gpt", wide])


def test_a_glob_that_is_said_to_be_within_another_matches_nothing_more():
    names = words("ab", 4)
    globs = words(["a", "b", "*", "?", "[ab]", "[!a]"], 3)
    matched = {glob: {name for name in names if any_fits([glob], name)} for glob in globs}
    for narrow, wide in product(globs, repeat=2):
        assert not within(narrow, [wide]) or matched[narrow] <= matched[wide], (narrow, wide)
