"""Directed graph algorithms: reachability, shortest paths and cycle detection."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple


class VisitedNode(NamedTuple):
    name: str
    parent: str
    distance: int


def walk_graph(start: str, get_neighbours: Callable[[str], Iterable[str]]) -> Iterator[VisitedNode]:
    """Yield the nodes reachable from `start`, breadth first. `start` is yielded only if it is on a cycle."""
    visited: set[str] = set()
    queue = deque([(start, 0)])
    while queue:
        parent, distance = queue.popleft()
        for name in get_neighbours(parent):
            if name not in visited:
                visited.add(name)
                yield VisitedNode(name, parent, distance + 1)
                if name != start:
                    queue.append((name, distance + 1))


def find_shortest_path(start: str, end: str, get_neighbours: Callable[[str], Iterable[str]]) -> list[str] | None:
    """Return the shortest path, including `start` and `end`, or None. If they are equal, it is a cycle."""
    parents: dict[str, str] = {}
    for node in walk_graph(start, get_neighbours):
        parents[node.name] = node.parent
        if node.name == end:
            path = [end, node.parent]
            while path[-1] != start:
                path.append(parents[path[-1]])
            return path[::-1]
    return None


def find_nodes_reaching_cycles(graph: dict[str, list[str]]) -> set[str]:
    """Return the nodes from which a cycle is reachable, in linear time, by repeatedly removing sinks."""
    sources: dict[str, list[str]] = {}
    out_degrees = {name: len(set(targets) & graph.keys()) for name, targets in graph.items()}
    for name, targets in graph.items():
        for target in set(targets):
            sources.setdefault(target, []).append(name)
    sinks = [name for name, count in out_degrees.items() if not count]
    while sinks:
        for source in sources.get(sinks.pop(), []):
            out_degrees[source] -= 1
            if not out_degrees[source]:
                sinks.append(source)
    return {name for name, count in out_degrees.items() if count}
