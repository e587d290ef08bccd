"""A sweep's pod: a Celery worker that does each job as this host would, and sends its folder back."""

import os
import shutil
import signal
import sys
from functools import cached_property
from pathlib import Path

import msgspec

from splitbed.errors import RunError
from splitbed.experiments.compare.batch import RunJobs, batch
from splitbed.experiments.compare.jobs import AnyJob
from splitbed.experiments.compare.parcel import NEEDS_FILE, POD_ROOT, Needs, pack, source_digest, unpack
from splitbed.runtimes.driver.imports import look_for
from splitbed.services.base.settings import read_secret
from splitbed.services.transport.sweep_queue import MOST_BYTES, SweepQueue

OUT, LOG = "out", "log"
"""The names in a result's archive."""

# A Job replaces a pod that fails, and would stop doing so once one had succeeded.
_REPLACE_ME = 128 + signal.SIGTERM


class Result(msgspec.Struct):
    exit_code: int = 0
    archive: bytes = b""
    problems: list[str] = []
    """Why this image can do none of the jobs."""


class Worker:
    def __init__(self, queue: SweepQueue, run: RunJobs, root: Path) -> None:
        self._queue, self._run, self._root = queue, run, root

    def do(self, text: str) -> bytes:
        result = Result(problems=self._problems) if self._problems else self._result(text)
        return msgspec.msgpack.encode(result)

    @cached_property
    def _problems(self) -> list[str]:
        """The first job fetches the files of all."""
        unpack(self._queue.files(), self._root)
        needs = msgspec.json.decode((self._root / NEEDS_FILE).read_bytes(), type=Needs)
        if needs.source not in (None, source_digest()):
            return [
                "the pods' image was built from other source. Run `make image` and load it again, or name it "
                "in SPLITBED_IMAGE to use it as it is."
            ]
        return look_for(needs.imports).problems

    def _result(self, text: str) -> Result:
        job = msgspec.json.decode(text, type=AnyJob)
        out = Path(job.out)
        out.parent.mkdir(parents=True, exist_ok=True)
        # It works in a copy, so that a job which comes again finds what it found the first time.
        job.out = f"{out}.working"
        if out.exists():
            shutil.copytree(out, job.out)
        try:
            (ending,) = self._run([job])
        except RunError as error:
            print(error, file=sys.stderr)
            os._exit(_REPLACE_ME)
        result = Result(ending.exit_code, pack({OUT: Path(job.out), LOG: job.log}))
        if len(result.archive) > MOST_BYTES:
            job.log.write_text(f"its results are over {MOST_BYTES // 10**6} MB; run it without --pods\n")
            result = Result(1, pack({LOG: job.log}))
        shutil.rmtree(job.out, ignore_errors=True)
        job.log.unlink(missing_ok=True)
        return result


def serve(queue: SweepQueue, root: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(_REPLACE_ME))
    with batch(at_once=1) as run:
        queue.work(Worker(queue, run, root).do)
    sys.exit(_REPLACE_ME)


if __name__ == "__main__":
    broker = os.environ["SPLITBED_REDIS_HOST"], int(os.environ["SPLITBED_REDIS_PORT"])
    serve(SweepQueue(*broker, read_secret("SPLITBED_REDIS_PASSWORD")), POD_ROOT)
