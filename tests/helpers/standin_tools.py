"""Stands in for a current Core_Root's programs, which cannot be built here.

It rejects arguments that upstream's tools do not take, and it has their faults: mcs exits with 0 on
damage, a recorded setting beats an option that is not forced, and one JIT named twice loads once.
Its messages follow upstream's sources in src/coreclr/tools/superpmi, and not spmi's parsers.
A "JIT" is a JSON file, which can name methods to crash, hang, assert or miss on.
"""

import csv
import json
import os
import re
import signal
import struct
import sys
import time
from pathlib import Path

GUID = "11111111-2222-3333-4444-555555555555"
METHODS = [f"Space.Pair`2[int,long]:Method{number}" for number in range(200)]
ROOT = Path(os.environ.get("STANDIN_ROOT", ""))
UNCAUGHT = "terminate called after throwing an instance of 'PAL_SEHException'"
FACADES = ("mscorlib", "netstandard")
INTEGER_OPTIONS = ("EnableAVX", "JitAlignLoops", "JitEnablePhaseChecks")
# superpmi-shared/errorhandling.h has one form for an absent key, and one for an absent map.
MISSES = (
    'SuperPMI assertion failed (missing key "key" in map ResolveToken): token 6000001',
    "SuperPMI assertion failed (missing map GetFieldType): key 00007F0000001000",
)


def fail(message, code=255):
    print(f"ERROR: {message}", file=sys.stderr)
    sys.exit(code)


def packet(number, body):
    return struct.pack("<BI", number, len(body)) + body + b"\x42"


def context(method, settings, result=True):
    buffer, keys, values = b"", b"", b""
    for pair in settings.items():
        places = []
        for text in pair:
            places.append(struct.pack("<I", len(buffer) + 4))
            buffer += struct.pack("<I", len(text) + 1) + text.encode() + b"\0"
        keys, values = keys + places[0], values + places[1]
    table = b"LWM1" + struct.pack("<II", len(settings), len(buffer)) + keys + values + buffer
    body = packet(143, json.dumps({**method, "settings": settings}).encode())
    body += packet(152, table) * bool(settings) + packet(118, b"code") * result
    return b"mc" + struct.pack("<I", len(body)) + body + b"42"


def load(path):
    if Path(path).suffix not in (".mc", ".mch"):
        fail(f"Unknown argument {path}")
    data, at, methods = Path(path).read_bytes(), 0, []
    while at < len(data):
        end = at + int.from_bytes(data[at + 2 : at + 6], "little") + 8
        if data[at : at + 2] != b"mc" or data[end - 2 : end] != b"42":
            print(f"ERROR: Method {len(methods) + 1} is of low integrity.", file=sys.stderr)
            break
        methods.append(
            json.loads(data[at + 11 : at + 11 + int.from_bytes(data[at + 7 : at + 11], "little")])
        )
        at = end
    return methods[: int(os.environ.get("STANDIN_GIVES_UP_AFTER", len(methods)))]


def record(names, settings):
    flags = ["BBOPT"]
    if settings.get("TieredCompilation") != "0":
        flags = ["TIER0"]
        if settings.get("TieredPGO") != "0":
            flags = ["TIER0", "TIER0 BBINSTR", "TIER1 HAS_PGO HAS_DYNAMIC_PROFILE"]
    read = {name: settings[name] for name in ("JitOptRepeat", "TailCallOpt") if name in settings}
    if not Path(os.environ["SuperPMIShimPath"]).is_file():  # noqa: SIM112
        fail("no JIT")
    methods = (
        {"name": name, "flags": each, "handle": os.getpid()} for name in names for each in flags
    )
    path = Path(os.environ["SuperPMIShimLogPath"], f"{os.getpid():08X}.mc")  # noqa: SIM112
    path.write_bytes(b"".join(context(method, read) for method in methods))


def corerun(program, *arguments):
    settings = {name[7:]: value for name, value in os.environ.items() if name.startswith("DOTNET_")}
    if not Path(program).is_file():
        fail(f"no {program}", 1)
    if settings.get("JitName") == "libsuperpmi-shim-collector.so":
        record(
            [f"{Path(arguments[1]).stem}:All"] if arguments[:1] == ("DRIVEALL",) else METHODS,
            settings,
        )


def compiler(response):
    lines = Path(response.removeprefix("@")).read_text().splitlines()
    known = "-o -r -u -O --parallelism --jitpath --codegenopt --targetarch --targetos"
    known += " --composite --descriptor"
    if "DOTNET_JitName" in os.environ or any(
        x[0] == "-" and x.partition(":")[0] not in known.split() for x in lines
    ):
        fail("bad arguments", 1)
    with (ROOT / "calls.jsonl").open("a") as calls:
        print(json.dumps(["response", *lines]), file=calls)
    settings = dict(line[13:].split("=") for line in lines if line.startswith("--codegenopt:"))
    inputs = [Path(line) for line in lines if line[0] != "-"]
    if f"--jitpath:{ROOT}/libsuperpmi-shim-collector.so" in lines and all(
        path.exists() for path in inputs
    ):
        names = [f"{path.stem}:All" for path in inputs if path.stem not in FACADES]
        if names:
            record(names, settings)


def mcs(verb, *arguments):
    if verb == "-printJITEEVersion" and not arguments:
        print(GUID)
    elif verb == "-removeDup" and arguments[0] == "-thin":
        methods, kept = load(arguments[1]), {}
        for method in methods:
            kept.setdefault((method["name"], method["flags"]), method)
        data = b"".join(
            context(method, method["settings"], result=False) for method in kept.values()
        )
        Path(arguments[2]).write_bytes(
            data[: len(data) // 2] if "STANDIN_ABORTS" in os.environ else data
        )
        if "STANDIN_ABORTS" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
        print(f"Loaded {len(methods)}, Saved {len(kept)}")
    elif verb == "-dumpMap":
        print("index,method name,full signature,jit flags,os")
        for number, method in enumerate(load(*arguments), 1):
            if str(number) == os.environ.get("STANDIN_MAP_ABORTS_AT"):
                # verbdumpmap.cpp catches nothing, and has printed the start of the row.
                print(f"{number},", end="", flush=True)
                print(UNCAUGHT, file=sys.stderr)
                os.kill(os.getpid(), signal.SIGKILL)  # as abort() does, but with no core file
            print(f'{number},{method["name"]},"static void M(int32, int64)", {method["flags"]}, 1')
    elif verb == "-jitflags":
        flags = [method["flags"] for method in load(*arguments)]
        print(f"\nGrouped Flag Appearances ({len(flags)} contexts)\n\nbits count percent  parsed")
        for bits, each in enumerate(set(flags)):
            number = flags.count(each)
            print(f"{bits:016x} {number:8} {100 * number / len(flags):7.2f}%  {each}")
        print(f"\nIndividual Flag Appearances\n\n{len(flags):8}  100.00%  DEBUG_INFO")
    else:
        fail(f"CommandLine::Parse() - Unknown verb '{verb}'")


def parse(arguments):
    flags, options, files = {}, {"-jitoption": ({}, {}), "-jit2option": ({}, {})}, []
    while arguments:
        word = arguments.pop(0)
        if word in options:
            forced = arguments[0] == "force" and bool(arguments.pop(0))
            options[word][forced].update([arguments.pop(0).split("=", 1)])
        elif word in ("-v", "-c", "-f", "-details", "-target"):
            flags[word] = arguments.pop(0)
        elif word in ("-a", "-p", "-boa", "-boe", "-ignoreStoredConfig"):
            flags[word] = True
        elif word.startswith("-"):
            fail(f"Unknown switch '{word}' passed as argument.")
        else:
            files.append(word)
    return flags, list(options.values()), files


def chosen(text):
    if text.endswith(".mcl"):
        return [int(line) for line in Path(text).read_text().splitlines()]
    ranges = (part.split("-") for part in text.split(","))
    return [number for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1)]


def compile_one(number, method, jit, options):
    """The result, the code size and the PerfScore."""
    settings = {**options[0], **method["settings"], **options[1]}
    name = method["name"].rpartition(":")[2]
    if name in jit.get("crash", ()):
        os.kill(os.getpid(), signal.SIGKILL)
    if name in jit.get("hang", ()):
        time.sleep(600)
    if name in jit.get("assert", ()):
        print(
            f"ISSUE: <ASSERT> #{number} /src/jit/morph.cpp (42) - "
            f"Assertion failed 'a < b' in '{name}' during 'Morph'"
        )
        return "Error", 0, 0
    if name in jit.get("miss", ()) or (settings.get("EnableAVX") == "0" and number % 10 == 0):
        print(f"MISSING: Method context {number} failed to replay: {MISSES[number % 20 == 0]}")
        return "Miss", 0, 0
    size = (
        20
        + len(name)
        + 5 * (settings.get("TailCallOpt") == "0" and number % 4 == 0)
        + jit.get("grow", 0)
    )
    if "JitStdOutFile" in settings and settings.get("JitDisasm") == "*":
        shown = ("JitDump", "JitGCDump", "JitEnablePhaseChecks")
        dump = "".join(f"; {key}\n" for key in shown if key in settings)
        Path(settings["JitStdOutFile"]).write_text(
            f"; Assembly listing for method {name}\n{dump}" + "nop\n" * size
        )
    return "Success", size, size / 2


def drop_unreadable_numbers(options):
    """superpmi/jithost.cpp warns, and goes on as if the option were absent."""
    for name in INTEGER_OPTIONS:
        if name in options and not re.match("[0-9a-fA-F]", options[name]):
            value = options.pop(name)
            warning = f"Can't convert int config value from string, key: {name}"
            print(f"WARNING: {warning}, string value: {value}\n", file=sys.stderr)


def load_disassembler():
    """superpmi/neardiffer.cpp looks only beside the program."""
    program = Path(os.environ["STANDIN_PROGRAM"]).resolve()
    if not program.with_name("libcoredistools.so").is_file():
        fail("LoadLibrary(libcoredistools.so) failed (0x0000007e)")


def superpmi(*arguments):
    flags, options, (*paths, data) = parse(list(arguments))
    if any(name.startswith("DOTNET_") for name in os.environ) or len(paths) != 1 + ("-a" in flags):
        fail("stray settings, or the wrong number of JITs")
    jits = [json.loads(Path(path).read_text()) for path in paths]
    if any(jit.get("guid", GUID) != GUID for jit in jits):
        fail(
            "Jit Compiler has wrong version identifier. "
            f"Expected: {GUID}. Actual: {jits[-1]['guid']}.",
            254,
        )
    if "-a" in flags:
        load_disassembler()
    for _, forced in options:
        drop_unreadable_numbers(forced)
    options = options[:1] * 2 if len(set(paths)) < len(paths) else options
    methods = load(data)
    numbers = chosen(flags.get("-c", f"1-{len(methods)}"))
    assert list(numbers) == sorted(set(numbers))
    prefixes, rows = ["Base ", "Diff "] if "-a" in flags else [""], []
    for number in numbers:
        method = methods[number - 1]
        sides = [compile_one(number, method, *side) for side in zip(jits, options, strict=False)]
        row = {
            "Method full name": "" if jits[0].get("release") else f"{method['name']}(int,long)",
            "Context": number,
            "Tier name": "Tier0" if "TIER0" in method["flags"] else "FullOpts",
            "MinOpts": "TIER0" in method["flags"],
        }
        for prefix, path, (result, size, score) in zip(prefixes, paths, sides, strict=True):
            # jitutils' pintool counts only in files of such a name.
            is_counted = "STANDIN_PIN" in os.environ and "clrjit" in Path(path).name
            row |= {
                f"{prefix}result".capitalize(): result,
                f"{prefix}ActualCodeBytes": size,
                f"{prefix}PerfScore": score,
            }
            row[f"{prefix}instructions".capitalize()] = 1000 * size * is_counted
        if "-boa" in flags and sides[0][0] == "Error":
            # superpmi/icorjitinfo.cpp asks the user, and waits.
            print("Attach a debugger?", flush=True)
        rows.append(row | ({"Has diff": sides[0] != sides[1]} if "-a" in flags else {}))
    if "-details" in flags and not jits[0].get("no_csv"):
        with open(flags["-details"], "w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    print(f"Loaded {len(rows)}  Jitted {len(rows)}  FailedCompile 0 Excluded 0 Missing 0")
    cells = [value for row in rows for value in row.values()]
    sys.exit(
        1
        if "Error" in cells
        else 2
        if any(row.get("Has diff") for row in rows)
        else 3 * ("Miss" in cells)
    )


if __name__ == "__main__":
    with (ROOT / "calls.jsonl").open("a") as log:
        print(json.dumps(sys.argv[1:]), file=log)
    {"corerun": corerun, "mcs": mcs, "superpmi": superpmi}.get(sys.argv[1], compiler)(*sys.argv[2:])
