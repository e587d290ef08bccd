"""The rules that give a UE's state one owner, against a real Redis."""

import asyncio
import subprocess
from random import Random

import msgspec
import pytest

from splitbed.control.ownership import MemoryStore, Owner
from splitbed.runtimes.driver.machine import find_program, free_ports
from splitbed.services.transport.store import JournalWrite, Store

OLD, NEW, OTHER = Owner("old", "a", 0), Owner("new", "b", 1), Owner("other", "b", 1)


@pytest.fixture
def in_store(tmp_path):
    (port,) = free_ports(1)
    command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--dir", tmp_path]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    async def run(scene):
        store = Store("127.0.0.1", port, None)
        assert await store.assign({0: OLD, 1: OLD})
        await scene(store)

    yield lambda scene: asyncio.run(run(scene))
    server.kill()
    server.wait()


def write(ue, seq, *entries):
    return JournalWrite(ue, OLD, seq, list(entries), msgspec.msgpack.encode(f"{ue}-{seq}"))


async def records(store):
    return [
        each for batch in (await store.take_records("0-0", 10))[1] for each in msgspec.msgpack.decode(batch)
    ]


def test_a_replaced_owner_can_no_longer_record(in_store):
    async def scene(store):
        assert await store.journal([write(0, 0, (b"0:a", b"1"))]) == [True]
        assert await store.assign({0: NEW})
        assert await store.journal([write(0, 1, (b"0:a", b"2")), write(1, 0)]) == [False, True]
        assert await store.read_journal(0, 0, 10) == (0, [(b"0:a", b"1")])
        assert await records(store) == ["0-0", "1-0"]

    in_store(scene)


def test_the_journal_keeps_each_page_once_and_takes_each_effect_once(in_store):
    async def scene(store):
        start = JournalWrite(0, OLD, 0, [(b"0:a", b"0"), (b"0:c", b"\0\xff")])
        first, second = (
            write(0, 0, (b"0:a", b"1"), (b"0:b", b"1")),
            write(0, 1, (b"0:a", b"2"), (b"0:b", b"")),
        )
        for writes in ([start], [first, second], [first, second], [start]):
            assert all(await store.journal(writes))
        assert dict((await store.read_journal(0, 0, 10))[1]) == {b"0:a": b"2", b"0:c": b"\0\xff"}
        assert await records(store) == ["0-0", "0-1"]

    in_store(scene)


def test_the_first_verdict_on_a_migration_stands(in_store):
    async def scene(store):
        assert not await store.settle("aborted")
        assert not await store.commit("aborted", {0: NEW})
        assert await store.commit("committed", {1: NEW})
        assert await store.commit("committed", {1: NEW})
        assert await store.settle("committed")
        assert await store.owners([0, 1, 2]) == {0: OLD, 1: NEW}

    in_store(scene)


def test_a_migration_moves_all_its_ues_or_none(in_store):
    async def scene(store):
        assert await store.assign({1: OTHER})
        assert not await store.commit("late", {0: NEW, 1: NEW})
        assert await store.owners([0, 1, 2]) == {0: OLD, 1: OTHER}

    in_store(scene)


def test_a_batch_of_records_sent_twice_is_kept_once(in_store):
    async def scene(store):
        for number, batch in [(1, b"first"), (1, b"first"), (2, b"second")]:
            await store.append_records("unit", number, batch)
        cursor, batches = await store.take_records("0-0", 10)
        assert batches == [b"first", b"second"]
        assert await store.take_records(cursor, 10) == (cursor, [])

    in_store(scene)


def test_the_simulations_store_answers_as_redis_does(in_store):
    async def scene(redis):
        random, memory, ues = Random(1), MemoryStore(), range(4)
        await memory.assign({0: OLD, 1: OLD})
        verdicts = []
        for number in range(600):
            known = await memory.owners(ues)
            owners = {
                ue: Owner(
                    random.choice("xy"),
                    "a",
                    (known[ue].epoch if ue in known else -1) + random.choice([0, 1, 1, 2]),
                )
                for ue in random.sample(ues, random.randint(1, 2))
            }
            migration = f"m{number // 2}"
            method, *arguments = random.choice(
                [("assign", owners), ("commit", migration, owners), ("settle", migration)]
            )
            verdicts.append(await getattr(memory, method)(*arguments))
            assert await getattr(redis, method)(*arguments) == verdicts[-1]
            assert await redis.facts(migration) == await memory.facts(migration)
            assert await redis.owners(ues) == await memory.owners(ues)
        assert 100 < sum(verdicts) < 500

    in_store(scene)
