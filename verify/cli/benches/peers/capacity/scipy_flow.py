"""Times scipy's `maximum_flow` on a split graph, for the benchmark row `capacity`.

The argument is a file of native 32-bit integers: the number of tasks, the queue of each, and then
each edge as producer and consumer. Each line of standard input names a queue. The response is an
empty line as the call starts, and then a line with the width and the seconds of the call alone.
"""

import sys
import time

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

Integers = NDArray[np.int32]


def compute_width(task_count: int, edges: Integers, members: Integers) -> tuple[int, float]:
    """Returns the member count minus the maximum flow, and the seconds that the flow took.

    Task t enters at vertex 2t and exits at vertex 2t + 1.
    """
    source, sink, ids = 2 * task_count, 2 * task_count + 1, np.arange(task_count)
    tails = np.r_[2 * edges[:, 0] + 1, 2 * ids, np.full(len(members), source), 2 * members]
    heads = np.r_[2 * edges[:, 1], 2 * ids + 1, 2 * members + 1, np.full(len(members), sink)]
    unbounded = np.full(len(edges) + task_count, task_count)
    capacities = np.r_[unbounded, np.ones(2 * len(members))].astype(np.int32)
    ends = (tails.astype(np.int32), heads.astype(np.int32))
    network = csr_array((capacities, ends), shape=(sink + 1, sink + 1))
    print(flush=True)
    start = time.perf_counter()
    flow = maximum_flow(network, source, sink)
    return len(members) - int(flow.flow_value), time.perf_counter() - start


def main(path: str) -> None:
    numbers = np.fromfile(path, dtype=np.int32)
    task_count = int(numbers[0])
    queues, edges = numbers[1 : 1 + task_count], numbers[1 + task_count :].reshape(-1, 2)
    for line in sys.stdin:
        members = np.flatnonzero(queues == int(line)).astype(np.int32)
        print(*compute_width(task_count, edges, members), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
