"""record.py ARCH PROGRAM: step a program under qemu-user and write PROGRAM.samples.gz.

Each instruction gives one JSON line: registers in DWARF's order, the stack's bytes, and the true
call stack, which comes from watching calls, returns and signals and uses no unwind table.
"""
import base64, gzip, json, re, socket, struct, subprocess, sys, tempfile, time

arch, program = sys.argv[1:]
# The places in gdb's register packet of DWARF's registers, and of the PC.
ORDER, PC, SP = {"x86_64": ([0, 3, 2, 1, *range(4, 16)], 16, 7), "aarch64": (range(32), 32, 31)}[arch]


def run(*command):
    return subprocess.check_output(command, text=True)


listing = re.findall(r"^ *([0-9a-f]+):((?: [0-9a-f]+)+) *\t(\w+)", run("llvm-objdump-22", "-d", program), re.M)
returns_to = {int(at, 16): int(at, 16) + len(code.replace(" ", "")) // 2
              for at, code, name in listing if name in ("callq", "bl", "blr")}
symbols = {name: int(at, 16) for at, name in re.findall(r"^(\w+) T (\w+)", run("llvm-nm-22", program), re.M)}
got = int(re.search(r"\.got\.plt +\w+ +(\w+)", run("llvm-readelf-22", "-SW", program))[1], 16)

folder = tempfile.TemporaryDirectory()
qemu = subprocess.Popen([f"/usr/bin/qemu-{arch}", "-cpu", "max", "-seed", "1", "-g", folder.name + "/gdb", program], env={})
stub = socket.socket(socket.AF_UNIX)
while stub.connect_ex(folder.name + "/gdb") and qemu.poll() is None:
    time.sleep(0.05)


def ask(command):
    stub.sendall(b"$%s#%02x" % (command.encode(), sum(command.encode()) % 256))
    reply = b""
    while reply[-3:-2] != b"#":
        reply += stub.recv(1 << 16) or sys.exit("qemu has ended")
    stub.sendall(b"+")
    return reply[reply.index(b"$") + 1:-3].decode()


def memory(start, end):
    return b"".join(bytes.fromhex(ask(f"m{at:x},{min(1024, end - at):x}")) for at in range(start, end, 1024))


def registers():
    return struct.unpack_from(f"<{PC + 1}Q", bytes.fromhex(ask("g")[:16 * (PC + 1)]))


ask(f"M{got + 16:x},8:" + struct.pack("<Q", symbols["bind"]).hex())
values = registers()
top, callers, lines = values[SP], [], []
restorers = ["plain_restorer", "described_restorer"]  # of the signals that walk.c sends
while True:
    pc, sp = values[PC], values[SP]
    lines.append(json.dumps({
        "Registers": [values[i] for i in ORDER],
        "Stack": base64.b64encode(memory(sp, top)).decode(),
        "Frames": [{"Address": at, "Exact": exact} for at, exact, _ in [(pc, True, 0), *reversed(callers)]],
    }))
    stop = ask("s")
    if stop.startswith("W"):
        break
    values = registers()
    if stop[1:3] != "05":  # a signal, which the next step delivers, running the handler's first instruction too
        callers.append((values[PC], True, values[SP]))
        ask("vCont;S" + stop[1:3])
        values = registers()
        callers.append((symbols[restorers.pop(0)], True, 0))
    elif pc in returns_to:
        callers.append((returns_to[pc], False, sp))
    else:
        # The step that ends a signal also runs the interrupted instruction, which may return.
        if callers and callers[-1][1] and 0 < callers[-1][2] <= values[SP]:
            callers.pop()
        if callers and values[PC] == callers[-1][0] and values[SP] >= callers[-1][2]:
            callers.pop()
assert qemu.wait() == 0
with open(program + ".samples.gz", "wb") as out:
    out.write(gzip.compress("\n".join(lines).encode(), mtime=0))
