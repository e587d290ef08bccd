"""The example's tracker, fed by a made-up detector, and the same in one process with a plain dict."""

import json
from collections import defaultdict
from pathlib import Path
from random import Random

from splitbed import AppTask
from splitbed.apps.loading import make_app

TRACKER = f"{Path(__file__).parents[2] / 'examples' / 'platoon' / 'tracker.py'}:Tracker"
FRAMES = 200


def detect(frame):
    """Five things that drift across the picture, each missed now and then."""
    random = Random(frame)
    lefts = [(0.19 * thing + 0.02 * frame) % 0.9 for thing in range(5)]
    return [
        {"label": "car", "class": 3, "score": random.random(), "box": [left, 0.1 * thing, left + 0.1, 0.9]}
        for thing, left in enumerate(lefts)
        if random.random() < 0.8
    ]


def differences(run):
    """It shares no code with the service, and goes by what the UEs recorded."""
    app, states, told = make_app(TRACKER), defaultdict(dict), run.tasks.sort_values(["ue", "seq"])
    for task in told.itertuples():
        number = int(task.task_id.partition("-")[2])
        given = AppTask(task.ue, number, task.submitted_s, task.workload, task.image, json.loads(task.output))
        if json.dumps(app.handle(states[task.ue], given), separators=(",", ":")) != task.result:
            yield f"task {task.task_id} has another result than in one process"
