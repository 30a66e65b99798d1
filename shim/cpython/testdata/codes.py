"""Prints where code objects lie and what Python says of their lines, and waits to be read."""
import argparse
import ctypes
import json
import sys


class Name(str):
    pass


def nested(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from nested(constant)


def describe(code):
    line_at = ctypes.pythonapi.PyCode_Addr2Line
    lines = [max(0, line_at(ctypes.py_object(code), offset)) for offset in range(0, len(code.co_code), 2)]
    file = code.co_filename.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return {"Address": id(code), "File": file, "Function": code.co_name, "Lines": lines}


with open(argparse.__file__, encoding="utf-8") as source:
    codes = list(nested(compile(source.read(), "argparse.py", "exec")))
far = "def größe(a):\n while a:\n  a = f(" + "\n" * 5000 + "a, [" + "a," * 400 + "])\n"
for name in "my run/é.py", "网格.py", "🧪.py", "\udcc3\udca9\udce9.py":
    codes += nested(compile(far, name, "exec"))
codes.append(codes[-1].replace(co_filename=Name("subclass.py")))
print(json.dumps([describe(code) for code in codes]), flush=True)
sys.stdin.read()
