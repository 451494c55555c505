"""Writes each NAME.txt, and NAME.expected.txt with what other tools say of its frames.

The glibc and markup logs are printed by shop itself. The others are written in the formats of libunwindstack and of Linux,
with addresses from the disassembly.
"""
import os
import re
import shutil
import subprocess
import tempfile


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def addr2line(file, address, *flags, tool="addr2line"):
    rows = run(tool, "-fi", "-e", file, *flags, hex(address)).splitlines()
    return [(name, where.split()[0]) for name, where in zip(rows[::2], rows[1::2])]


def symbols(file, *flags):
    return {row.split()[2]: int(row.split()[0], 16) for row in run("llvm-nm-22", "--defined-only", *flags, file).splitlines()}


def calls(file, function):
    """Returns the address of each call in a function, and the one that it returns to."""
    text = run("llvm-objdump-22", "--no-show-raw-insn", "--disassemble-symbols=" + function, file)
    rows = re.findall(r"^ *([0-9a-f]+):\s+(\S+)", text, re.M)
    return [(int(a[0], 16), int(b[0], 16)) for a, b in zip(rows, rows[1:]) if a[1] in ("callq", "bl", "blr", "blx")]


def save(name, rows):
    """Each row is a line, or a line and its frames."""
    with open(name + ".txt", "w") as log, open(name + ".expected.txt", "w") as expected:
        for row in rows:
            line, frames = (row, []) if isinstance(row, str) else row
            for out in log, expected:
                print(line, file=out)
            for i, (function, where) in enumerate(frames):
                print(f"    at {function} {where}".rstrip() + " (inlined)" * (i < len(frames) - 1), file=expected)


def shop(*command):
    return run(*command, cwd="x86_64", env={"LD_LIBRARY_PATH": "."})


def glibc(program):
    fault = None
    for line in shop("./" + program).splitlines():
        fault = line.split()[-1] if line.startswith("fault") else fault
        found = re.match(r"\./([\w.-]+)(?:\((\w*)\+(\w+)\))?\[(\w+)\]", line)
        if not found:
            yield line
            continue
        file, symbol, offset, run_time = found.groups()
        address = int(offset or run_time, 16) + (symbols("x86_64/" + file, "-D")[symbol] if symbol else 0)
        frames = addr2line("x86_64/" + file, address - (run_time != fault))
        yield line, [frame for frame in frames if not frame[1].endswith("?")] or [(frames[0][0], "")]


def markup():
    log = shop("./shop", "markup")
    binaries = []
    for file in "x86_64/shop", "x86_64/libtill.so":
        binaries.append((run("readelf", "-n", file).split("Build ID: ")[1].split()[0], file))
    with tempfile.TemporaryDirectory() as folder:
        for build_id, file in binaries:
            os.makedirs(f"{folder}/.build-id/{build_id[:2]}", exist_ok=True)
            shutil.copy(file, f"{folder}/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
        filtered = run("llvm-symbolizer-22", "--filter-markup", "--debug-file-directory", folder, input=log, stderr=subprocess.DEVNULL)
    answers = iter(re.findall(r"((?:^ +#\d+\.\d.*\n)*(?:^ +#\d+ .*|^.*(?:\{\{\{|\[\[\[)bt.*))", filtered, re.M))
    for line in log.splitlines():
        answer = next(answers) if "{{{bt" in line else ""
        frames = re.findall(r"0x\w+ (\w+) (\S*:\d+):\d+ ", answer)
        yield line, [(function, "" if where.endswith(":0") else where) for function, where in frames]


def android(folder, prefix, width, has_id):
    file = folder + "/libtill.so"
    start = symbols(file)
    suffix = f" (BuildId: {run('readelf', '-n', file).split('Build ID: ')[1].split()[0]})" if has_id else ""
    # libunwindstack moves a caller back by the length of its call, and leaves Thumb's bit in it.
    thumb = folder == "thumb"
    callers = [(name, call + thumb) for name in ("weigh", "till_total") for call, _ in calls(file, name)]
    yield prefix + f"ABI: '{'arm' if thumb else 'arm64'}'"
    yield prefix + "backtrace:"
    frames = [("till_scan", start["till_scan"] & ~1)] + callers
    for number, (name, pc) in enumerate(frames):
        offset = pc - (start[name] & ~1)
        label = "" if name == "weigh" else f" ({name}+{offset})" if offset else f" ({name})"
        line = f"{prefix}    #{number:02} pc {pc:0{width}x}  /data/app/com.example.shop-1/lib/{folder}/libtill.so{label}{suffix}"
        yield line, addr2line(file, pc, tool="llvm-addr2line-22")
    yield f"{prefix}    #{len(frames):02} pc {0x1234:0{width}x}  /data/app/com.example.shop-1/base.apk (a.b.a+4)"
    yield f"{prefix}    #{len(frames) + 1:02} pc {0x10:0{width}x}  <unknown>"


def oops():
    vmlinux, module = "../kernel/vmlinux", "../kernel/x86_64.ko"
    # The kernel prints the distance to the next symbol or, for the last of a module's init code, to the end of its page.
    listed = [row.split() for name in ("vmlinux", "x86_64") for row in open(f"../kernel/{name}.syms")]
    sizes = {a[2]: int(b[0], 16) - int(a[0], 16) for a, b in zip(listed, listed[1:])} | {"init_module": 0x1000}

    def frame(prefix, function, offset=None):
        file = vmlinux if function in symbols(vmlinux) else module
        start = symbols(file)[function]
        address = start + offset if offset is not None else calls(file, function)[0][1] - 1
        offset = offset if offset is not None else address + 1 - start
        section = ["-j", {"init_module": ".init.text", "ring_overflow": ".text.unlikely"}.get(function, ".text")]
        line = f"[   12.500000] {prefix}{function}+{offset:#x}/{sizes[function]:#x}" + " [ring_buf]" * (file == module)
        return line, addr2line(file, address, *section * (file == module))

    yield "[   12.500000] CPU: 0 PID: 93 Comm: insmod Tainted: G           O       6.1.0-demo #1"
    yield frame("RIP: 0010:", "pick_next_task", 6)
    yield "[   12.500000] Call Trace:"
    yield "[   12.500000]  <TASK>"
    yield frame(" ? ", "ring_overflow")
    for function in "schedule", "ring_push", "init_module", "sys_getpid", "start_kernel":
        yield frame(" ", function)
    yield "[   12.500000] RIP: 0033:0x7f3a12345678"
    yield "[   12.500000]  </TASK>"


save("glibc", [*glibc("shop"), "", *glibc("shop-fixed")])
save("markup", markup())
save("tombstone", android("arm64", "", 16, has_id=True))
save("logcat", android("thumb", "03-01 10:00:00.123  4321  4321 F DEBUG   : ", 8, has_id=False))
save("oops", oops())
