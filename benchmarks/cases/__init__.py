"""Small graphs that each try one component or one kind of input, and a hand-written loop for each."""

from benchmarks.cases import edges, routes, steps

CASES = {case.name: case for group in (steps, routes, edges) for case in group.CASES}
