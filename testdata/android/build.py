#!/usr/bin/env python3
"""Writes the captures byte by byte, after simpleperf's record.h, record_file_format.h and
record_file.proto, and the trace after perfetto_trace.proto."""
import os
from struct import pack

PID = 100
APK = "/data/app/~~Zm9v/com.example.shop-YmFy/base.apk"
DEX, LIBRARY = APK + "!/classes.dex", APK + "!/lib/arm64-v8a/libshop.so"
JIT = "/data/local/tmp/perf.data_jit_app_cache:"
KERNEL, MODULE = 0xFFFFFF8000100000, 0xFFFFFF8000010000
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def message(*pairs):
    out = b""
    for number, value in zip(pairs[::2], pairs[1::2]):
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            value = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(value)) + value
    return out


def padded(text):
    return text.encode() + bytes(8 - len(text) % 8)


def record(kind, misc, body):
    return pack("<IHH", kind, misc, 8 + len(body)) + body


def own_record(kind, body):
    size = 8 + len(body)
    return pack("<IHH", kind, size >> 16, size & 0xFFFF) + body


def sideband(kind, misc, time, body):
    return record(kind, misc, body + pack("<IIQQ", PID, PID, time, 1))


def mmap(start, size, offset, name, prot=5, misc=2, time=0):
    stale = pack("<3Q", start, start, start)  # simpleperf leaves device and inode uninitialized
    return sideband(10, misc, time, pack("<IIQQQ", PID, PID, start, size, offset) + stale + pack("<II", prot, 0) + padded(name))


def sample(counter, time, period, *chain):
    mode = 1 if chain[0] == IN_KERNEL else 2
    return record(9, mode, pack(f"<QIIQQQQ{len(chain)}Q", chain[1], PID, PID, time, counter, period, len(chain), *chain))


def capture(name, records, features, switches):
    fields = 1 | 2 | 4 | 32 | 64 | 256  # IP, TID, TIME, CALLCHAIN, ID, PERIOD
    flags = 1 << 18 | switches << 26
    attrs = b""
    for i, (kind, config, period) in enumerate([(1, 0, 1000), (2, 91, 1)]):
        attrs += pack("<IIQQQQQ", kind, 112, config, period, fields, 0, flags).ljust(112, b"\0") + pack("<QQ", 104 + 8 * i, 8)
    data, start = b"".join(records), 120 + len(attrs)
    header = b"PERFILE2" + pack("<8Q", 104, 128, 120, len(attrs), start, len(data), 0, 0)
    header += sum(1 << bit for bit in features).to_bytes(32, "little")
    table, sections = b"", b""
    for bit in sorted(features):
        table += pack("<QQ", start + len(data) + 16 * len(features) + len(sections), len(features[bit]))
        sections += features[bit]
    with open(name, "wb") as file:
        file.write(header + pack("<QQ", 1, 2) + attrs + data + table + sections)


def meta_info(**entries):
    return "".join(f"{key}\0{value}\0" for key, value in entries.items()).encode()


def file2(path, kind, min_address, min_offset, *symbols):
    entry = message(1, path, 2, kind, 3, min_address)
    for address, size, name in symbols:
        entry += message(4, message(1, address, 2, size, 3, name))
    if kind in (1, 2):
        entry += message(7 if kind == 1 else 6, message(1, min_offset))
    return pack("<I", len(entry)) + entry


def file1(path, kind, min_address, *symbols):
    entry = path.encode() + b"\0" + pack("<IQI", kind, min_address, len(symbols))
    for address, size, name in symbols:
        entry += pack("<QI", address, size) + name.encode() + b"\0"
    return pack("<I", len(entry)) + entry


def current():
    java = (0x20110, 0x10210)
    records = [
        mmap(KERNEL, 2**64 - 1 - KERNEL, 0, "[kernel.kallsyms]_stext", misc=1),
        mmap(MODULE, 0x4000, 0, "/vendor/lib/modules/touch.ko", misc=1),
        sideband(3, 0, 0, pack("<II", PID, PID) + padded("com.example.shop")),
        mmap(0x10000, 0x1000, 0x3000, DEX, prot=1, misc=2 | 1 << 13),
        mmap(0x40000, 0x2000, 0x5000, LIBRARY),
        mmap(0x20100, 0x100, 0x40, JIT + "0-800", prot=0x4000, time=5),
        sample(1, 1000, 1000, IN_USER, 0x40010, *java),
        own_record(32774, pack("<3Q", 1, 0, 9)),
        sample(9, 2000, 1000, IN_KERNEL, MODULE + 0x1010, KERNEL + 0x20, IN_USER, 0x40010, *java),
        sample(2, 3000, 1, IN_KERNEL, KERNEL + 0x110, IN_USER, 0x40100, *java),
        sideband(14, 1 << 13, 3000, b""),
        sideband(14, 0, 8000, b""),
        mmap(0x20100, 0x100, 0x40, JIT + "800-1600", prot=0x4000),  # other code in the same place, without a time
        sample(1, 9000, 1000, IN_USER, *java),
        sample(1, 10000, 1000, IN_USER, 0x70010),
    ]
    files = [
        file2("[kernel.kallsyms]", 0, 0, 0, (KERNEL, 0x100, "el0_svc"), (KERNEL + 0x100, 0x100, "schedule")),
        file2("/vendor/lib/modules/touch.ko", 1, 0, 0x1000, (0, 0x20, "touch_read")),
        file2(DEX, 3, 0, 0, (0x3210, 0x10, "a.b.a")),
        file2(LIBRARY, 2, 0x9000, 0x4000, (0xA000, 0x20, "_Z5priceii")),
        file2(JIT + "0-800", 2, 0, 0, (0x20100, 0x100, "a.a.a")),
        file2(JIT + "800-1600", 2, 0, 0, (0x20100, 0x100, "a.a.b")),
        file2(f"perf-{PID}.map", 4, 0, 0, (0x70000, 0x100, "script")),
    ]
    meta = meta_info(trace_offcpu="true", event_type_info="cpu-clock,1,0\nsched:sched_switch,2,91",
                     record_stat="sample_record_count=5,userspace_lost_samples=3,userspace_lost_non_samples=0")
    build_id = record(67, 2, pack("<i", -1) + bytes(range(1, 21)) + bytes(4) + padded(LIBRARY))
    capture("current.data", records, {2: build_id, 129: meta, 132: b"".join(files)}, switches=1)


def old():
    kallsyms = (f"{KERNEL:x} T _stext\n{KERNEL:x} T el0_svc\n{KERNEL + 8:x} t $x\n{KERNEL + 0x100:x} T schedule\n"
                f"{KERNEL + 0x200:x} T _etext\n{KERNEL + 0x900:x} D jiffies\n{MODULE:x} t touch_read\t[touch]\n")
    symbols = own_record(32769, pack("<I", len(kallsyms)) + padded(kallsyms))
    event = b"name: sched_switch\nID: 91\n"
    tracing = (b"\x17\x08Dtracing0.5\0" + pack("<BBI", 0, 8, 4096) + b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
               + pack("<II", 0, 1) + b"sched\0" + pack("<IQ", 1, len(event)) + event)
    records = [
        own_record(32772, symbols[:50]), own_record(32772, symbols[50:]), own_record(32773, b""),
        record(66, 0, pack("<I", len(tracing)) + tracing.ljust(128, b"\0")),
        mmap(0, 2**64 - 1, 0, "[kernel.kallsyms]", misc=1),
        mmap(MODULE, 0x4000, 0, "[touch]", misc=1),
        mmap(MODULE + 0x4000, 0x4000, 0, "[nameless]", misc=1),
        mmap(0x40000, 0x2000, 0x5000, "/system/lib64/libc.so"),
        sample(2, 1000, 1, IN_KERNEL, KERNEL + 0x110, KERNEL + 0x20, IN_USER, 0x40010),
        sample(1, 5000, 1000, IN_KERNEL, MODULE + 0x10, MODULE + 0x4010, KERNEL + 0x210),
    ]
    features = {128: file1("/system/lib64/libc.so", 2, 0x9000, (0x9000, 0x20, "nanosleep")), 129: meta_info(trace_offcpu="true")}
    capture("old.data", records, features, switches=0)


def trace():
    """Two apps run a frame a.a.a with a line, and the trace has the map of the second."""
    packets = []
    for pid, app in enumerate(["com.example.shop", "com.example.bank"], 1):
        interned = message(5, message(1, 1, 2, "a.a.a"), 5, message(1, 2, 2, "a.b.a"),
                           17, message(1, 1, 2, f"data/app/{app}-YmFy/base.apk"), 17, message(1, 2, 2, "memfd:jit-cache"),
                           19, message(1, 1, 4, 0x1000, 5, 0x2000, 7, 1), 19, message(1, 2, 4, pid << 16, 5, pid + 1 << 16, 7, 2),
                           6, message(1, 1, 2, 1, 3, 1, 4, 0x10, 6, 2), 6, message(1, 2, 2, 2, 3, 2, 4, 0x20),
                           7, message(1, 1, 2, 2, 2, 1))
        packets += [message(8, 1, 2, message(1, message(1, pid, 3, app))), message(10, pid, 13, 1, 12, interned),
                    message(8, 5, 10, pid, 13, 2, 66, message(2, pid, 3, pid, 4, 1))]
    packets.append(message(64, message(1, "com.example.bank", 3, message(
        1, "a.a", 2, "com.example.bank.Account",
        4, message(1, "a", 2, "round", 3, 1, 4, 3, 5, 70, 6, 72), 4, message(1, "a", 2, "balance", 3, 1, 4, 3, 5, 9)))))
    with open("trace.pftrace", "wb") as file:
        file.write(b"".join(message(1, packet) for packet in packets))


os.chdir(os.path.dirname(os.path.abspath(__file__)))
current()
old()
trace()
