"""Writes PROGRAM.sym by Breakpad's description of the format, and PROGRAM.expected, from what LLVM's tools say."""
import itertools, json, re, subprocess, sys, uuid

program = sys.argv[1]


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def runs(addresses, key):
    for value, group in itertools.groupby(addresses, key):
        group = list(group)
        yield value, f"{group[0] - base:x} {len(group):x}"


headers = run("llvm-readelf", "-lnW", program)
base = int(re.search(r"LOAD +\S+ (\S+)", headers)[1], 16)
build_id = re.search(r"Build ID: (\w+)", headers)[1]
files, origins, body, publics, unwound, expected = {}, {}, [], [], [], []
for start, size, kind, name in map(str.split, run("llvm-nm", "-nS", "--defined-only", program).splitlines()):
    addresses = range(int(start, 16), int(start, 16) + int(size, 16))
    if kind != "T":
        continue
    extent = f"{addresses[0] - base:x} {len(addresses):x}"
    unwound.append(f"STACK CFI INIT {extent} .cfa: $rsp 8 + .ra: .cfa -8 + ^")
    answers = json.loads(run("llvm-symbolizer", "--output-style=JSON", "--obj", program, *map(hex, addresses)))
    stacks = {a: [(s["FunctionName"], s["FileName"], s["Line"]) for s in answer["Symbol"]] for a, answer in zip(addresses, answers)}
    expected += [f"{a:x} " + " ".join(f"{n}@{f}:{l}" for n, f, l in stack) for a, stack in stacks.items()]
    if not stacks[addresses[0]][0][2]:
        publics.append(f"PUBLIC {addresses[0] - base:x} 0 {name}")
        continue
    body.append(f"FUNC {extent} 0 {name}")
    for depth in range(max(map(len, stacks.values())) - 1):
        calls = {}
        for call, span in runs(addresses, lambda a: len(stacks[a]) > depth + 1 and (stacks[a][-depth - 2][0], *stacks[a][-depth - 1][1:])):
            if call:
                calls.setdefault(call, []).append(span)
        for (callee, file, line), spans in calls.items():
            body.append(f"INLINE {depth} {line} {files.setdefault(file, len(files))} {origins.setdefault(callee, len(origins))} {' '.join(spans)}")
    for (file, line), span in runs(addresses, lambda a: stacks[a][0][1:]):
        body.append(f"{span} {line} {files.setdefault(file, len(files))}")

with open(program + ".sym", "w") as out:
    print(f"MODULE Linux x86_64 {uuid.UUID(bytes_le=bytes.fromhex(build_id)[:16]).hex.upper()}0 {program}", file=out)
    print(f"INFO CODE_ID {build_id.upper()}", *(f"FILE {n} {f}" for f, n in files.items()), sep="\n", file=out)
    print(*(f"INLINE_ORIGIN {n} {o}" for o, n in origins.items()), *body, *publics, *unwound, sep="\n", file=out)
with open(program + ".expected", "w") as out:
    print(*expected, sep="\n", file=out)
