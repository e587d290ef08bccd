"""What an app adds to a task: the way from the worker to the UE, beside the same with no app and no state."""

import contextlib
from pathlib import Path

import hop
import pandas as pd
import rig

SAMPLES = hop.HERE / "apps_samples.py"
SERVICES = {
    "none": {"state_mb": 0},
    "a counter": {"app": f"{SAMPLES}:Counter"},
    "25 MB in 400 keys": {"app": f"{SAMPLES}:Gallery:25"},
    "25 MB in one key": {"app": f"{SAMPLES}:Map:25"},
}
ROUNDS, TASKS_A_ROUND = 8, 40


def main() -> None:
    parser = rig.arguments(__doc__)
    parser.add_argument("--image", help="also this container")
    options = parser.parse_args()
    services = SERVICES | ({options.image: {"image": options.image}} if options.image else {})
    base = hop.scenario(f"{Path(hop.HERE, 'chaos_model.py')}:factory") | {
        "links": [],
        "agents": rig.AT_THE_EDGE,
    }
    base["nodes"] = base["nodes"][:1]
    with contextlib.ExitStack() as stack:
        beds = {
            name: stack.enter_context(rig.testbed(base | {"service": each}, options))
            for name, each in services.items()
        }
        # They take turns, because a shared host's speed drifts by more than the difference between them.
        rounds = [
            rig.send_tasks(bed, TASKS_A_ROUND).assign(app=name)
            for _ in range(ROUNDS)
            for name, bed in beds.items()
        ]
    tasks = pd.concat(rounds)
    medians = tasks.assign(back_ms=tasks.return_ms + tasks.app_ms).groupby("app", sort=False).back_ms.median()
    rig.show(
        "From the last layer to the UE, at the median",
        [{"app": name, "ms": ms, "added_ms": ms - medians["none"]} for name, ms in medians.items()],
    )


if __name__ == "__main__":
    main()
