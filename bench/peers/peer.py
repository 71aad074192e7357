"""What every peer shares: a job on stdin, an answer on stdout, and the method of timing in measure.go."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 5
MIN_ROUND = 0.1


def serve(answer: Callable[[Any], object]) -> None:
    json.dump(answer(json.load(sys.stdin)), sys.stdout)


def cpu_per(units: int, work: Callable[[], object]) -> float:
    """Return the CPU seconds that work takes for each of its units."""
    work()
    costs = []
    for _ in range(ROUNDS):
        start, done = time.process_time(), 0
        while time.process_time() - start < MIN_ROUND:
            work()
            done += units
        costs.append((time.process_time() - start) / done)
    return min(costs)
