"""Small scenarios for the units in virtual time."""

from splitbed.scenario.model import Scenario


def edge(name, x_m=0, **keys):
    return {"name": name, "role": "edge", "position_m": [x_m, 0]} | keys


def link(a, b, **keys):
    return {"between": [a, b]} | keys


def driving(count, from_m, to_m, speed_mps, y_m=20):
    return {"count": count, "mobility": {"waypoints_m": [[from_m, y_m], [to_m, y_m]], "speed_mps": speed_mps}}


def scenario(offload="none", migration="never", **keys):
    base = {
        "duration_s": 12,
        "workload": {"rate_hz": 6},
        "nodes": [edge("west")],
        "ues": [{"count": 3, "position_m": [30, 0]}],
        "agents": {"partition": "edge", "offload": offload, "migration": migration},
    }
    return Scenario.model_validate(base | keys)


def two_cells(migration="nearest", link_keys=None, **keys):
    base = {
        "nodes": [edge("west"), edge("east", 300)],
        "links": [link("west", "east", **link_keys or {"rate_mbps": 200, "delay_ms": 4})],
        "ues": [driving(3, 90, 700, 40)],
    }
    return scenario(migration=migration, **base | keys)
