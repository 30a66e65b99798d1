"""Each thread says what Python itself takes its stack for, and stays on that line."""
import asyncio
import atexit
import ctypes
import json
import os
import sys
import threading
import time

libc = ctypes.CDLL(None)
printing = threading.Lock()


def announce(scene):
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.append(f"{frame.f_code.co_name} {frame.f_code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    with printing:
        print(json.dumps({"Scene": scene, "TID": threading.get_native_id(), "Frames": frames}), flush=True)
    return 600


def numbers():
    yield time.sleep(announce("generator"))


class Mesh:
    def __init__(self, wait=True):
        if wait:
            sum(x for x in numbers())


def generator():
    for turn in range(200):  # long enough for the call to be specialised
        Mesh(turn == 199)


async def inner():
    await asyncio.sleep(0)
    time.sleep(announce("coroutine"))


async def outer():
    await inner()


def descend(depth):
    return descend(depth - 1) if depth else time.sleep(announce("deep"))


def through_c(depth):
    return list(map(through_c, [depth - 1])) if depth else time.sleep(announce("through C"))


def compare(*_):
    libc.sleep(announce("callback"))


def sort():
    libc.qsort(ctypes.create_string_buffer(2), 2, 1, ctypes.CFUNCTYPE(None)(compare))


def named():
    exec(compile("\n\ndef größe(): time.sleep(announce('named'))\ngröße()", "/my run/网格 é.py", "exec"), globals())


def busy():
    announce("busy")
    while True:
        churn(20)


def churn(depth):
    return sum(churn(d) for d in [depth - 1]) if depth else eval("1")


class Rare:
    __imatmul__ = libc.sleep


if "busy" in sys.argv:
    busy()
if "exit" in sys.argv:
    atexit.register(lambda: time.sleep(announce("exit")))
    sys.exit()
if "rare" in sys.argv:
    rare = Rare()
    rare @= announce("rare")  # the compiler has moved this path out of the evaluator
for work in generator, lambda: asyncio.run(outer()), lambda: descend(500), lambda: through_c(30), sort, named:
    threading.Thread(target=work, daemon=True).start()
os.read(0, announce("main"))
