#!/bin/sh
# Rebuilds these fixtures. Needs clang 22 with its runtimes, llvm-symbolizer 22, python3, and the right to write /opt/demo.
#
# NAME.txt is a report under symbolize=0, and NAME.expected.txt the same run symbolized by the runtime.
# symbols.json holds llvm-symbolizer's answers for their addresses, in place of binaries of several megabytes.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work='/opt/demo/faults (c++)'
rm -rf "$work"
mkdir -p "$work"
cp "$here/faults.cc" "$work"
cd "$work"
symbolizer=$(command -v llvm-symbolizer-22)

# report NAME SANITIZER FAULT [OPTIONS]
report() {
	[ -e "$2" ] || clang++-22 -std=c++17 -g -O1 -fno-omit-frame-pointer -fsanitize="$2" -Wl,--build-id -o "$2" faults.cc
	for symbolize in 0 1; do
		options="symbolize=$symbolize:external_symbolizer_path=$symbolizer:print_stacktrace=1:print_legend=0:${4:-}"
		[ $symbolize = 0 ] && file=$1.txt || file=$1.expected.txt
		env -i ASAN_OPTIONS="$options" MSAN_OPTIONS="$options" TSAN_OPTIONS="$options" UBSAN_OPTIONS="$options" \
			setarch -R "./$2" "$3" 2>&1 | sed -E 's/==[0-9]+==/==1==/; s/pid=[0-9]+/pid=1/' >"$here/$file"
	done
}
report asan address f
report asan-colour address f color=always
report asan-library address v
report lsan address l
report msan memory u
report tsan thread m
report ubsan undefined o

cd "$here"
python3 - "$symbolizer" "$work" <<'PYTHON'
import glob, json, os, re, subprocess, sys

symbolizer, work = sys.argv[1:]
answers = {}
for name in sorted(set(glob.glob("*.txt")) - set(glob.glob("*.expected.txt"))):
    for module, offset in re.findall(r"#\d+ [^(]*\((.*)\+(0x[0-9a-f]+)\)", open(name).read()):
        path = next(p for p in (os.path.join(d, module) for d in (work, "/lib/x86_64-linux-gnu")) if os.path.exists(p))
        answer = json.loads(subprocess.check_output([symbolizer, "--output-style=JSON", "--no-demangle", "--obj", path, offset]))
        answers[f"{os.path.basename(module)}+{offset}"] = [
            {"LinkageName": f["FunctionName"], "File": f["FileName"], "Line": f["Line"], "Column": f["Column"]}
            for f in answer[0]["Symbol"] if f["FunctionName"] or f["FileName"]]
with open("symbols.json", "w") as out:
    out.write("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(answers.items())) + "\n}\n")
PYTHON
