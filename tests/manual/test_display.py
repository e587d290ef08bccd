"""What a log shows of a live run's status."""

import msgspec

from splitbed.cli.display import console, status_view
from splitbed.control.stretches import Stretch
from splitbed.services.status import Status

LISTS = ("recent", "units", "services", "migrations", "moving", "events", "invalid_because", "stretches")
COUNTS = ("submitted", "completed", "failed", "migrations_completed", "migrations_failed")
RUNNING = Status(
    **{name: [] for name in LISTS},
    **dict.fromkeys(COUNTS, 0),
    name="road",
    runtime="local",
    phase="running",
    time_s=7,
    duration_s=20,
    length_s=7,
    interrupted=False,
    agents={},
    waiting_for="",
    gateway=None,
)


def shown(**changes):
    with console.capture() as screen:
        console.print(status_view(msgspec.structs.replace(RUNNING, **changes)))
    return " ".join(screen.get().split())


def test_a_draining_run_says_what_it_waits_for_and_does_not_count_past_its_end():
    assert "running: 7 of 20 s" in shown()
    draining = shown(phase="draining", time_s=64, waiting_for="3 tasks to end")
    assert "draining at 64 s, waiting for 3 tasks to end" in draining
    assert "of 20" not in draining


def test_each_agent_has_its_own_counts_and_first_error():
    old = Stretch(
        slot="offload", spec="/lab/old.py", until_s=4, decisions=9, fallbacks=2, first_error="KeyError"
    )
    new = Stretch(slot="offload", spec="cloud", from_s=4, decisions=5)
    text = shown(agents={"offload": new}, stretches=[old, new])
    assert "old.py, 0 to 4 s: 9 decisions, 2 fallbacks" in text
    assert "cloud, from 4 s: 5 decisions, 0 fallbacks" in text
    assert "old.py fell back on 2 of 9 decisions. First: KeyError" in text
