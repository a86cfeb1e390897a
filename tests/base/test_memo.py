"""The memos that are bounded by size."""

import tracemalloc

from shader_assets.base.memo import TEXT_BYTES, Memo, by_text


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


def test_an_equal_text_gets_the_same_result():
    lines = by_text(bytes.split)
    assert lines(b"a\nb", b"\n") is lines(b"a\n" + bytes(bytearray(b"b")), b"\n")
    assert lines(b"a\nb", b"a") == [b"", b"\nb"]


def test_many_edits_of_a_long_file_take_little_memory():
    length = by_text(len)
    tracemalloc.start()
    try:
        for edit in range(200):
            assert length(bytes(2**20 + edit)) == 2**20 + edit
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert most < 2 * TEXT_BYTES


def test_a_text_that_fills_the_cache_alone_is_kept_beside_short_ones():
    listed, long = by_text(lambda text: [len(text)]), bytes(TEXT_BYTES)
    first = listed(long)
    assert listed(b"short") == [5]
    assert listed(long) is first
