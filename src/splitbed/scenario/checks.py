"""Checks that span several keys.

They read raw data and pass over whatever is malformed, so that one bad value hides no other problem.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import networkx as nx

from splitbed.scenario.document import Document, Key, dotted
from splitbed.scenario.keys import closest, suggest
from splitbed.scenario.mobility import MIN_LEG_S
from splitbed.scenario.model import MAX_NODES, MAX_UES, SLOTS, Fault, Link, Node, Scenario
from splitbed.scenario.workload import Workload

_SHARED_PARTS = ("controller", "redis")
_UNPACED = "only pacing can slow a node; remove `pace: false`"
_MIGRATION_ENDS = ("source", "target")


@dataclass
class Network:
    """As much of the graph as could be read."""

    roles: dict[str, str] = field(default_factory=dict)
    links: set[frozenset[str]] = field(default_factory=set)
    all_nodes_known: bool = True
    all_links_known: bool = True
    ue_count: int | None = None

    def add(self, nodes: list[Node], links: list[Link]) -> None:
        self.roles |= {node.name: node.role for node in nodes}
        self.links |= {frozenset(link.between) for link in links}

    def unknown(self, name: str) -> str | None:
        if name in self.roles or not self.all_nodes_known:
            return None
        return f"unknown node {name!r}; {suggest(name, self.roles) if self.roles else 'add it to nodes'}"


def check_fault(scenario: Scenario, fault: Fault) -> list[str]:
    network = Network(ue_count=scenario.ue_count)
    network.add(scenario.nodes, scenario.links)
    unpaced = [f"slow: {_UNPACED}"] if fault.slow and not scenario.pace else []
    return [f"{key}: {problem}" for key, problem in _fault_problems(network, fault.model_dump())] + unpaced


def check_network(document: Document, network: Network, backhaul_to: str | None) -> None:
    """Add the document's nodes and links to those of its stations, and check them and the faults."""
    places = _read_nodes(document, network)
    _read_links(document, network)
    if backhaul_to and (problem := network.unknown(backhaul_to)):
        document.report(("stations", "backhaul", "to"), problem)
        network.all_links_known = False
    service = document.data.get("service")
    journal_node = _word(service.get("journal_node")) if isinstance(service, dict) else None
    if journal_node and (problem := network.unknown(journal_node)):
        document.report(("service", "journal_node"), problem)
    if len(network.roles) > MAX_NODES:
        document.report(("nodes",), f"{len(network.roles):,} with the stations; keep at most {MAX_NODES:,}")
    if network.all_nodes_known and set(network.roles.values()) <= {"router", "cloud"}:
        document.report(("nodes",), "no edge node for UEs to reach; add one with `role: edge`")
    elif network.all_nodes_known and network.all_links_known:
        _check_connected(document, network, places)
    for index, fault in _items(document, "faults"):
        for key, problem in _fault_problems(network, fault):
            document.report(("faults", index, key), problem)


def check_ues(document: Document, scenario: Scenario, network_is_sound: bool) -> None:
    if scenario.ue_count > MAX_UES:
        document.report(("ues",), f"{scenario.ue_count:,} UEs in all; lower the counts to {MAX_UES:,}")
    for index, group in enumerate(scenario.ues):
        mobility = group.mobility
        if not (network_is_sound and mobility and mobility.platoons and mobility.speed_mps):
            continue
        blocks_m = [(at[-1] - at[0]) / (len(at) - 1) for at in scenario.roads(mobility.platoons) if at[1:]]
        if min(blocks_m, default=0) < MIN_LEG_S * mobility.speed_mps[1]:
            message = "the roads are too short to drive; set roads_x_m and roads_y_m, such as [0, 500, 1000]"
            document.report(("ues", index, "mobility", "platoons"), message)


def check_workloads(document: Document, scenario: Scenario) -> None:
    most_hz, named = 1 / scenario.clustering.slot_s, scenario.named_workloads
    if scenario.workloads and document.data.get("workload"):
        example = f"workloads.{next(iter(named))}.rate_hz"
        document.report(("workload",), f"the scenario has `workloads`; name one, as in {example}")
    for name, workload in named.items():
        key = scenario.workload_key(name)
        if workload.arrivals == "per_slot" and workload.rate_hz > most_hz:
            message = f"per_slot arrivals allow one task a slot; give at most {most_hz:g}, or use poisson"
            document.report((*key, "rate_hz"), message)
        if workload.arrival_trace and (workload.varies or workload.arrivals not in ("poisson", "external")):
            document.report(
                (*key, "arrival_trace"), "its times are played as they are; remove arrivals, curve and bursts"
            )
        elif workload.varies and workload.arrivals in ("per_slot", "backlog"):
            document.report(
                (*key, "arrivals"), f"{workload.arrivals} has no rate to vary; use poisson or periodic"
            )
        if workload.arrival_columns and not workload.arrival_trace:
            document.report((*key, "arrival_columns"), "goes only with arrival_trace; remove it")
        if workload.synthetic and scenario.service.has_app:
            document.report((*key, "synthetic"), "these tasks have no output for an app; name a model")
    if scenario.compute == "cached" and not scenario.pace:
        document.report(
            ("compute",), "cached outputs take no time, so they need pacing; remove `pace: false`"
        )
    for index, fault in enumerate(scenario.faults):
        if fault.slow and not scenario.pace:
            document.report(("faults", index, "slow"), _UNPACED)
    if document.has_problem_in("workloads"):
        return
    for index, group in enumerate(scenario.ues):
        if group.workload is None and len(named) > 1 and not document.has_problem_in("ues"):
            document.report(("ues", index), f"name its workload; choose from {', '.join(named)}")
        elif group.workload is not None and group.workload not in named:
            remedy = suggest(group.workload, named) if scenario.workloads else "add it under `workloads`"
            document.report(("ues", index, "workload"), f"unknown workload {group.workload!r}; {remedy}")
        elif group.joined:
            _check_joined(document, scenario, index, named[group.workload or next(iter(named))])
    used = {list(named)[number] for number in scenario.workloads_of_groups}
    for index, node in enumerate(scenario.nodes):
        at = ("nodes", index, "device_profile")
        if isinstance(files := node.device_profile, dict):
            for name in sorted(files.keys() - named.keys()):
                document.report((*at, name), f"unknown workload; {suggest(name, named)}")
            if missing := sorted(used - files.keys()):
                document.report(at, f"any workload may reach this node; add a file for {', '.join(missing)}")
        elif files and len({workload.model for workload in named.values()}) > 1:
            example = ", ".join(f"{name}: FILE" for name in named)
            document.report(at, f"a file holds one model's times; give one for each workload: {{{example}}}")


def _check_joined(document: Document, scenario: Scenario, index: int, workload: Workload) -> None:
    key = "ues", index, "joined"
    if scenario.time_scale != 1:
        document.report(key, "a real device cannot be slowed; remove time_scale")
    if workload.synthetic or workload.arrival_trace or workload.arrivals not in ("poisson", "periodic"):
        document.report(key, "a real device needs a workload with a model, and poisson or periodic arrivals")


def _items(document: Document, name: str) -> list[tuple[int, dict[str, Any]]]:
    """A list's entries, with malformed ones as empty mappings."""
    items = document.data.get(name) or []
    if not isinstance(items, list):
        return [(0, {})]
    return [(index, item if isinstance(item, dict) else {}) for index, item in enumerate(items)]


def _word(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int | float) else None


def _pair(value: Any) -> list[str] | None:
    names = [name for name in map(_word, value) if name] if isinstance(value, list | tuple) else []
    return names if len(names) == 2 else None


def _read_nodes(document: Document, network: Network) -> dict[str, Key]:
    places: dict[str, Key] = {}
    for index, node in _items(document, "nodes"):
        name, key = _word(node.get("name")), ("nodes", index, "name")
        if name is None:
            network.all_nodes_known = False
        elif name in network.roles:
            first = dotted(places.get(name, ("stations",)))
            document.report(key, f"{name!r} is a duplicate of a name in {first}; rename one")
        else:
            network.roles[name], places[name] = str(node.get("role")).strip().lower(), key[:2]
        if name in _SHARED_PARTS:
            document.report(key, f"{name!r} is the name of a part of the testbed; choose another")
    return places


def _read_links(document: Document, network: Network) -> None:
    for index, link in _items(document, "links"):
        ends, key = _pair(link.get("between")), ("links", index, "between")
        if ends is None:
            network.all_links_known = False
            continue
        problems = [problem for end in ends if (problem := network.unknown(end))]
        if ends[0] == ends[1]:
            problems.append(f"links {ends[0]!r} to itself; name two different nodes")
        elif frozenset(ends) in network.links:
            problems.append(f"duplicate link between {' and '.join(ends)}; keep one, as it runs both ways")
        for problem in problems:
            document.report(key, problem)
        # Take a near miss as meant, so that one typo is not also reported as an unreachable node.
        network.links.add(frozenset((network.unknown(e) and closest(e, network.roles)) or e for e in ends))


def _check_connected(document: Document, network: Network, places: dict[str, Key]) -> None:
    graph = nx.Graph(tuple(link) for link in network.links if len(link) == 2 and link <= network.roles.keys())
    graph.add_nodes_from(network.roles)
    order = {name: index for index, name in enumerate(network.roles)}
    islands = [sorted(island, key=order.__getitem__) for island in nx.connected_components(graph)]

    def edges_of(island: list[str]) -> list[str]:
        return [name for name in island if network.roles[name] == "edge"]

    islands.sort(key=lambda island: (not edges_of(island), -len(island), order[island[0]]))
    mainland = (edges_of(islands[0]) or islands[0])[0]
    for island in islands[1:]:
        name = next((name for name in island if network.roles[name] == "cloud"), island[0])
        cause = f"{network.roles[name]} node {name!r} is unreachable from {mainland!r}"
        remedy = f"add to links, for example, {{between: [{mainland}, {name}]}}"
        document.report(places.get(name, ("stations", "backhaul")), f"{cause}; {remedy}")


def _fault_problems(network: Network, fault: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for action in ("kill", "pause"):
        target = _word(fault.get(action))
        if target is not None and (
            problem := _target_problem(network, target.lower(), fault.get("in_phase"))
        ):
            yield action, problem
    for action in ("cut", "degrade"):
        if ends := _pair(fault.get(action)):
            unknown = [(action, problem) for end in ends if (problem := network.unknown(end))]
            yield from unknown
            known = network.all_nodes_known and network.all_links_known
            if known and not unknown and frozenset(ends) not in network.links:
                yield action, f"no link joins {' and '.join(ends)}; name the two ends of one of the links"
    if (slowed := _word(fault.get("slow"))) and (problem := network.unknown(slowed.lower())):
        yield "slow", problem
    ue = fault.get("drop_head")
    if isinstance(ue, int) and network.ue_count is not None and ue >= network.ue_count:
        yield "drop_head", f"there is no UE {ue}; give 0 to {network.ue_count - 1}"


def _target_problem(network: Network, target: str, phase: Any) -> str | None:
    kind, _, name = target.partition(":")
    if target in _SHARED_PARTS or target in network.roles or (phase and target in _MIGRATION_ENDS):
        return None
    if target in _MIGRATION_ENDS:
        return f"{target} exists only during a migration; use in_phase instead of at_s"
    if kind in ("worker", "service") and name:
        if kind == "service" and network.roles.get(name) in ("router", "cloud"):
            return f"{name!r} holds no service; name an edge node"
        return network.unknown(name)
    if kind == "agent" and name:
        return None if name in SLOTS else f"unknown slot {name!r}; {suggest(name, SLOTS)}"
    if not network.all_nodes_known:
        return None
    forms = ["worker:NODE", "service:NODE", "agent:SLOT", *_SHARED_PARTS]
    return f"unknown target {target!r}; {suggest(target, [*forms, *network.roles])}"
