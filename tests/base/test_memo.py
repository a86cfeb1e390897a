"""The memo that is bounded by the size of its values."""

from shader_assets.base.memo import Memo


def test_it_keeps_no_more_than_its_limit_and_keeps_what_is_in_use():
    memo = Memo(100_000)
    memo.put("in use", b"")
    for number in range(1000):
        memo.put(number, bytes(1000))
        assert memo.get_or_make("in use", lambda: b"made again") == b""
    kept = [number for number in reversed(range(1000)) if memo.get(number)]
    assert kept == list(range(999, 999 - len(kept), -1))
    assert 30 < len(kept) <= 100


def test_a_value_that_is_too_large_is_returned_and_displaces_nothing():
    memo = Memo(10_000)
    memo.put("small", b"kept")
    assert memo.get_or_make("large", lambda: bytes(10_000)) == bytes(10_000)
    assert (memo.get("large"), memo.get("small")) == (None, b"kept")
