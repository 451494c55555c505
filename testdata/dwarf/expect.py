"""Prints what llvm-symbolizer says of every byte of a binary's functions, and objdump of its PLT.

A line is FROM TO, in hex, and then a tab before each frame, innermost first:
linkage name, file, line, column, discriminator, the function's first line.
"""
import json
import re
import subprocess
import sys

binary, objdump = sys.argv[1:]


def run(*command, feed=None):
    return subprocess.run(command, input=feed, capture_output=True, text=True, check=True).stdout


def frame(f):
    # Without DWARF, llvm-symbolizer takes a file name from the symbol table.
    file = f["FileName"] if f["Line"] or f["StartLine"] else ""
    return f'{f["FunctionName"]} {file or "-"} {f["Line"]} {f["Column"]} {f["Discriminator"]} {f["StartLine"]}'


addresses = set()
for start, size in re.findall(r"^(\w+) (\w+) [TtWw] ", run("llvm-nm-22", "-S", binary), re.M):
    addresses.update(range(int(start, 16), int(start, 16) + int(size, 16)))
answers = run("llvm-symbolizer-22", "--obj", binary, "--no-demangle", "--output-style=JSON",
              feed="".join(f"{a:#x}\n" for a in sorted(addresses)))
rows = []
for answer in map(json.loads, answers.splitlines()):
    address, frames = int(answer["Address"], 16), "\t".join(map(frame, answer["Symbol"]))
    if rows and rows[-1][1:] == [address, frames]:
        rows[-1][1] += 1
    else:
        rows.append([address, address + 1, frames])
for start, name in re.findall(r"^(\w+) <(\w+@plt)>:", run(objdump, "-d", binary), re.M):
    rows.append([int(start, 16), int(start, 16) + 8, f"{name} - 0 0 0 0"])  # no stub is shorter
for start, end, frames in sorted(rows):
    print(f"{start:x} {end:x}\t{frames}")
