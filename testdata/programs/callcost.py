"""callcost.c through mpi4py. usage: callcost.py p2p|allreduce|iprobe BATCHES ROUNDS [FRAMES]
With FRAMES, the calls come from so deep inside a package."""
import sys
import time
from array import array

import mpi4py

mpi4py.rc.threads = False  # as callcost.c, so that neither pays for locks
from mpi4py import MPI  # noqa: E402

LOOPS = {
    "p2p": ("request = world.Irecv(into, 0, 1); world.Send(out, 0, 1); request.Wait()", 3),
    "allreduce": ("world.Allreduce(out, into)", 1),
    "iprobe": ("world.Iprobe(0, 9)", 1),
}
BATCH = """
def batch(frames):
    if frames > 1:
        return batch(frames - 1)
    for _ in range(rounds):
        {}
"""

loop, calls = LOOPS[sys.argv[1]]
batches, rounds, frames = (int(word) for word in (sys.argv + ["0"])[2:5])
names = {"world": MPI.COMM_WORLD, "out": array("d", [1]), "into": array("d", [0]), "rounds": rounds}
exec(compile(BATCH.format(loop), "/site-packages/loop.py" if frames else "loop.py", "exec"), names)
times = []
for _ in range(batches):
    start = time.perf_counter_ns()
    names["batch"](frames)
    times.append((time.perf_counter_ns() - start) / rounds / calls)
times.sort()
print(f"{sys.argv[1]} min={times[0]:.1f} median={times[batches // 2]:.1f}")
