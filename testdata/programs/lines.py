"""Calls MPICH through ctypes, which needs no package. For each send it prints the tag and what Python
itself says of the site. Its argument is layers.c as a library."""
import atexit
import ctypes
import os
import sys
import threading

WORLD, BYTE, PROC_NULL, THREAD_MULTIPLE = 0x44000000, 0x4C00010D, -1, 3
library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
mpi = ctypes.CDLL(None)
tags = iter(range(30000))


def expect(*chain: str) -> int:
    tag = next(tags)
    sys.stdout.buffer.write(f"{tag}\t{' < '.join(chain)}\n".encode())
    return tag


def here(depth: int = 0) -> str:
    frame = sys._getframe(depth + 1)
    return f"{frame.f_code.co_name} {os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def message(*chain: str) -> tuple:
    return None, 0, BYTE, PROC_NULL, expect(*chain), WORLD


def plain() -> None:
    mpi.MPI_Send(*message(here()))
    mpi.MPI_Send(*message(here()))


def generator():
    yield mpi.MPI_Send(*message(here()))


def größe() -> None:
    mpi.MPI_Send(*message(here()))


def in_subinterpreter() -> None:
    import _testcapi

    call = f"import ctypes; ctypes.CDLL(None).MPI_Send{message('native')}"
    assert _testcapi.run_in_subinterp(call) == 0


def end() -> None:
    mpi.MPI_Send(*message(here()))
    library.finalize_at_exit(ctypes.pythonapi.Py_AtExit, expect("send_to_nobody"))


mpi.MPI_Init_thread(None, None, THREAD_MULTIPLE, ctypes.byref(ctypes.c_int()))
for _ in range(100):  # until the interpreter has specialised it
    plain()
list(generator())
größe()
thread = threading.Thread(target=plain)
thread.start()
thread.join()

# Each of these takes the addresses of the one before.
for n in range(50):
    exec(compile("\n" * (n % 7) + "mpi.MPI_Send(*message(here()))", f"made{n % 3}_计算_🐍.py", "exec"))

exec(compile("def outer(): inner()\ndef inner(): mpi.MPI_Send(*message(here(), here(2)))", "/site-packages/solver.py", "exec"))
globals()["outer"]()
globals()["outer"]()

library.send_to_nobody(expect("send_to_nobody", here()))
library.send_from_own_thread(expect("send_to_nobody"))
in_subinterpreter()
plain()

sys.stdout.flush()
if os.fork() == 0:
    exec("pass")
    os._exit(mpi.MPI_Send(None, 0, BYTE, PROC_NULL, 30000, WORLD))
assert os.wait()[1] == 0

if sys.argv[2:] == ["flood"]:
    for n in range(10000):
        exec(compile("mpi.MPI_Send(*message(here()))", f"flood{n}.py", "exec"))
if sys.argv[2:] == ["kill"]:
    os.kill(os.getpid(), 9)
atexit.register(end)
