"""The threads through which a serial port of Windows is read and written."""

import queue
import random
import threading

import pytest

from fsw_bridge.errors import LinkError
from fsw_bridge.framing import Slip
from fsw_bridge.transports.relay import Relay
from fsw_bridge.transports.stream import Stream


@pytest.mark.parametrize("is_unplugged", [False, True])
def test_packets_come_back_whole_until_the_port_is_closed_or_unplugged(is_unplugged):
    looped, threads, rng = queue.SimpleQueue(), set(threading.enumerate()), random.Random(3)

    def read():
        if (data := looped.get()) is None:
            raise OSError("unplugged")
        return data

    relay, sent, heard = Relay(read, looped.put), [rng.randbytes(3000) for _ in range(40)], []
    stream = Stream(relay.end, "COM1", Slip())
    assert stream.send(sent)
    while len(heard) < len(sent) and (packets := stream.receive(30)):
        heard += packets
    assert heard == sent
    if is_unplugged:
        looped.put(None)
        with pytest.raises(LinkError, match="COM1 was closed or unplugged"):
            stream.receive(30)
    relay.close(lambda: looped.put(b""))
    assert set(threading.enumerate()) <= threads
