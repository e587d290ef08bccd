"""Runs one unit: `python -m splitbed.services ROLE`, configured by the environment."""

import asyncio
import ctypes
import logging
import os
import pkgutil
import signal
import sys
import traceback

import uvloop

from splitbed.errors import InputError
from splitbed.services.base.threads import SideThread

# Imported by name, so that each unit loads only what it needs.
UNITS = {
    "controller": "splitbed.services.controller.controller:Controller",
    "ue": "splitbed.services.ue.emulator:Emulator",
    "shard": "splitbed.services.ue.shard:Shard",
    "agent": "splitbed.services.agent.host:AgentHost",
    "net": "splitbed.services.network.node:NetworkNode",
    "worker": "splitbed.services.worker.worker:Worker",
    "service": "splitbed.services.service.service:Service",
}
_BASE = "splitbed.services.base.system:System", "splitbed.services.base.settings:Settings"
# A thread that wants the interpreter gets it within this time, instead of the default 5 ms.
_SWITCH_INTERVAL_S = 0.0005
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_REUSED_BYTES = 32 * 2**20


def _reuse_buffers() -> None:
    """glibc would hand each tensor's buffer back to the kernel, and fault its pages in again for the next."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _REUSED_BYTES)


async def _run(role: str) -> None:
    # Warm services, and units that were killed, start while the others are at work. So all that is slow to
    # import is imported here.
    thread = SideThread(gives_way=True)
    unit, system, settings = [await thread.run(pkgutil.resolve_name, name) for name in (UNITS[role], *_BASE)]
    thread.close()
    await unit(system(settings.from_environment())).run()


def main() -> int:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s: %(message)s")
    _reuse_buffers()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # As a container's first process, Python would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    try:
        asyncio.Runner(loop_factory=uvloop.new_event_loop).run(_run(sys.argv[1]))
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except Exception:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    # Threads may be stuck in an agent or a socket, and nothing here needs an orderly end.
    os._exit(main())
