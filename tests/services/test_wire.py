import asyncio
import os
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from splitbed.services.transport.dialer import Dialer
from splitbed.services.transport.messages import Address
from splitbed.services.transport.wire import Accepted, Connection, pack

seeded = settings(derandomize=True, max_examples=50, deadline=None)


@seeded
@given(st.lists(st.tuples(st.text(min_size=1), st.binary(), st.binary(max_size=300))), st.integers(1, 900))
def test_frames_survive_any_division_of_the_stream(frames, read_bytes):
    received = []
    connection = Connection(lambda f: received.append((f.destination, bytes(f.header), bytes(f.payload))))
    connection.connection_made(SimpleNamespace(is_closing=lambda: False))
    stream = b"".join(pack(*frame) for frame in frames)
    while stream:
        buffer = connection.get_buffer(-1)
        count = min(len(buffer), read_bytes, len(stream))
        buffer[:count], stream = stream[:count], stream[count:]
        connection.buffer_updated(count)
    assert received == frames


def test_only_connections_with_the_token_are_heard():
    tensor = os.urandom(3_000_000)

    async def scene():
        greeted, frames = [], asyncio.Queue()
        server = await asyncio.get_running_loop().create_server(
            lambda: Accepted("secret", lambda name, _: greeted.append(name), frames.put_nowait), "127.0.0.1"
        )
        port = server.sockets[0].getsockname()[1]
        for opening in (pack("stranger", b"guess") + pack("a/b", b"x"), b"GET / HTTP/1.1\r\n\r\n"):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(opening)
            await asyncio.gather(reader.read(), return_exceptions=True)
            writer.close()
        dialer = Dialer("friend", "secret", print, lambda: None)
        dialer.aim(Address("127.0.0.1", port))
        dialing = asyncio.create_task(dialer.run())
        while not dialer.send(pack("a/b", b"header", tensor)):
            await asyncio.sleep(0.01)
        first = await frames.get()
        dialing.cancel()
        return greeted, bytes(first.payload)

    assert asyncio.run(scene()) == (["friend"], tensor)
