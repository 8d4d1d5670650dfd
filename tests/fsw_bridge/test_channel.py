"""One link of the Python client."""

import struct
from collections import Counter

from fsw_bridge.channel import Channel
from fsw_bridge.protocol import CLOCK, TIME
from fsw_bridge.transports import addresses


def test_time_is_answered_on_a_link_whose_stamps_are_past_half_of_their_range(tmp_path):
    start_ns, t_ns = 2_200_000_000 * 10**9, 5 * 10**9  # From CCSDS's epoch, that is 2027.
    address = addresses.parse(f"udp://127.0.0.1:*?start_ns={start_ns}")
    testbed = addresses.listen(address, tmp_path)
    channel = Channel(testbed.address, 5.0, Counter())
    try:
        channel.keep(TIME.identity, t_ns, struct.pack(">q", start_ns + t_ns))
        (answer,) = testbed.receive(5.0) or testbed.receive(5.0)  # The first datagram is empty.
    finally:
        channel.transport.close()
        testbed.close()
    identity, _, stamp_ns, payload = address.wire.unpack(answer)
    assert (identity, stamp_ns) == (CLOCK.identity, t_ns)
    assert struct.unpack(">qq", payload)[0] == start_ns + t_ns
