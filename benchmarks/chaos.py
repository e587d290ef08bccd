"""Seeded scenarios in which faults overlap, on layouts that differ from seed to seed."""

from itertools import pairwise
from random import Random
from typing import Any

from splitbed.world.profile import Cut, Profile

PROFILE = Profile(
    "toy",
    "raw",
    (Cut("input", 0, 0.0, 771), Cut("1", 1, 0.006, 787), Cut("3", 2, 0.012, 147), Cut("output", 3, 0.02, 0)),
)
PHASES = ("prepare", "copy", "switch", "drain")


def network(random: Random) -> dict[str, Any]:
    """Two to four cells along a road, in a line, a ring or a star, with a cloud behind them."""
    edges = [f"edge-{letter}" for letter in "abcd"[: random.randint(2, 4)]]
    nodes: list[dict[str, Any]] = [
        {"name": name, "role": "edge", "cpus": 0.6, "position_m": [200 * cell, 0], "range_m": 260}
        for cell, name in enumerate(edges)
    ]
    nodes.append({"name": "cloud", "role": "cloud", "cpus": 1})
    shape = random.choice(["line", "ring", "star"])
    if shape == "star":
        nodes.append({"name": "hub", "role": "router", "cpus": 0.5})
        pairs = [(name, "hub") for name in (*edges, "cloud")]
    else:
        pairs = [*pairwise(edges), (edges[0], "cloud"), *[(edges[-1], "cloud")] * (shape == "ring")]
    links = [
        {
            "between": list(pair),
            "rate_mbps": random.choice([50, 100, 500]),
            "delay_ms": random.choice([2, 5, 10]),
        }
        for pair in pairs
    ]
    return {"nodes": nodes, "links": links}


def fault(random: Random, layout: dict[str, Any], in_phase: bool) -> dict[str, Any]:
    names = [node["name"] for node in layout["nodes"]]
    edges = [name for name in names if name.startswith("edge")]
    victims = [
        random.choice(names),
        f"worker:{random.choice(names)}",
        f"service:{random.choice(edges)}",
        random.choice(["controller", "redis", "agent:offload"]),
        *["source", "target"] * 2 * in_phase,
    ]
    link = random.choice(layout["links"])["between"]
    action = random.choices(
        [
            {"kill": random.choice(victims)},
            {"pause": random.choice(victims)},
            {"cut": link},
            {"degrade": link, "rate_mbps": 5, "delay_ms": 40},
        ],
        weights=[4, 3, 2, 1],
    )[0]
    return action | {"for_s": random.choice([0.5, 1.5, 3, 5])}


def scenario(seed: int, duration_s: float = 25, faults: int = 8, phase_faults: int = 2) -> dict[str, Any]:
    random = Random(seed)
    layout = network(random)
    road_m = max(node.get("position_m", [0])[0] for node in layout["nodes"])
    timed = [
        fault(random, layout, False) | {"at_s": round(random.uniform(2, duration_s - 4), 1)}
        for _ in range(faults)
    ]
    phased = [fault(random, layout, True) | {"in_phase": random.choice(PHASES)} for _ in range(phase_faults)]
    return layout | {
        "name": f"chaos-{seed}",
        "seed": seed,
        "duration_s": duration_s,
        "workload": {"rate_hz": 4, "codec": "raw", "give_up_s": 15},
        "ues": [
            {"count": count, "mobility": {"waypoints_m": way, "speed_mps": random.uniform(15, 50)}}
            for count, way in ((3, [[0, 20], [road_m, 20]]), (1, [[road_m, -20], [0, -20]]))
        ],
        "service": {"state_mb": 2, "strategy": random.choice(["live", "live", "cold"])},
        "agents": {
            "partition": random.choice(["edge", "fixed:1"]),
            "offload": random.choice(["none", "cloud", "exhaustive"]),
            "migration": "nearest",
        },
        "faults": sorted(timed, key=lambda each: each["at_s"]) + phased,
    }


def overload(seed: int) -> dict[str, Any]:
    """An edge node, or the link behind it, is offered 1.3 to 2 times what it can carry."""
    random = Random(seed)
    excess, on_link = random.uniform(1.3, 2), seed % 3 == 2
    capacity_hz = 100_000 / 8 / 971 if on_link else 0.5 / PROFILE.time_s[-1]
    limits = {"give_up_s": random.choice([10, 30]), "queue_limit": random.choice([64, 256])}
    return {
        "name": f"overload-{seed}",
        "seed": seed,
        "duration_s": 20,
        "workload": {"rate_hz": float(excess * capacity_hz / 4), "codec": "raw"} | limits,
        "nodes": [{"name": "edge", "role": "edge", "cpus": 0.5}, {"name": "cloud", "role": "cloud"}],
        "links": [{"between": ["edge", "cloud"], "rate_mbps": 0.1, "delay_ms": 10}],
        "ues": [{"count": 4, "position_m": [20, 0]}],
        "agents": {"partition": "edge", "offload": "cloud" if on_link else "none", "migration": "never"},
    }
