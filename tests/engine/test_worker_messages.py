"""The framing of messages on a worker's pipes."""

import io
import pickle

import pytest

from shader_assets.engine.worker import send, take_messages


@pytest.mark.parametrize("chunk", [1, 7, 9, 300, 10_000])
def test_messages_come_out_whole_however_the_pipe_cuts_them(chunk):
    sent, pipe = [None, bytes(700), "text", bytes(range(256))], io.BytesIO()
    for message in sent:
        send(pipe, message)
    pipe.seek(0)
    received, taken = bytearray(), []
    while data := pipe.read(chunk):
        received += data
        taken += take_messages(received)
    assert (list(map(pickle.loads, taken)), received) == (sent, b"")
