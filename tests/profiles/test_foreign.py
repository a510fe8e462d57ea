"""Other tools' CPU profiles, as `-profile` reads them."""

import gzip
import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import collect, spmi_json

from spmi.compare.named_profile import NamedProfile, method_key, possible_keys
from spmi.mch.collection import CollectionFile
from spmi.profiles.foreign import read_leaves
from spmi.support.errors import InputError

LIST = "System.Collections.Generic.List`1[System.__Canon]"
ADD = "System.Collections.Generic.List`1[int[]]:Add(int[])"


@pytest.mark.parametrize(
    ("profiled", "recorded"),
    [
        ("System.Collections.Generic.List`1[System.Int32[]].Add", ADD),
        ("System.Collections.Generic!List<T>.Add", ADD),
        (f"System.Private.CoreLib.il!{LIST}.Add(!0)", ADD),
        ("|lm:CoreLib |ns:System.Collections.Generic |ct:List |cg:<T0> |fn:Add |fg: |sg:()", ADD),
        ("|lm:App |ns: |ct:Outer.Inner |fn:Run", "Outer+Inner:Run()"),
        (f"instance void [System.Private.CoreLib] {LIST}::Add(!0)[OptimizedTier1]", ADD),
        ("class [A]B [App] P+<>c::<M>b__0_1(class [A]C)[QuickJitted]_[j]", "P+<>c:<M>b__0_1(C)"),
        ("!Prog.Spin", "Prog:Spin(int)"),
        ("A+B..ctor", "A+B:.ctor()"),
    ],
)
def test_each_tools_names(profiled, recorded):
    assert method_key(recorded) in possible_keys(profiled)
    assert method_key(recorded.replace(":", ":Other")) not in possible_keys(profiled)


def test_a_real_trace(shared_data):
    assert read_leaves(shared_data / "profiles" / "spin.nettrace")["C.Heavy"] == 779


def test_a_real_perf_file(shapes, runtime):
    settings = ["env", "DOTNET_PerfMapEnabled=3", "DOTNET_EnableWriteXorExecute=0"]
    script = 'echo $$ > pid; exec "$0" "$1" spin 200'
    record = [
        "perf",
        "record",
        "-N",
        "-e",
        "cpu-clock",
        "-o",
        "perf.data",
        *settings,
        "sh",
        "-c",
        script,
    ]
    if subprocess.run([*record, runtime.host, shapes], capture_output=True).returncode:
        pytest.skip("perf cannot record here")
    collect("c.mch", "--", "dotnet", shapes, "spin", 1)
    hottest = spmi_json("methods", "c.mch", "-profile", "perf.data")["methods"][0]
    for name in ("perf", "perfinfo"):
        Path(f"/tmp/{name}-{Path('pid').read_text().strip()}.map").unlink(missing_ok=True)
    assert hottest["name"].startswith("Shapes:Heavy")


def speedscope(**profile):
    names = ["Thread (1)", "App!P.Main()", "App!P.Hot()", "CPU_TIME", "UNMANAGED_CODE_TIME"]
    frames = [{"name": name} for name in names]
    return json.dumps({"shared": {"frames": frames}, "profiles": [profile]})


STEPS = "O0:0 O1:0 O3:0 C3:10 O2:10 O3:10 C3:40 C2:40 O4:40 C4:900 C1:900 C0:900"
EVENTS = [{"type": s[0], "frame": int(s[1]), "at": s[3:]} for s in STEPS.split()]


@pytest.mark.parametrize(
    "content",
    [
        speedscope(type="evented", unit="milliseconds", events=EVENTS),
        speedscope(type="sampled", unit="seconds", samples=[[1], [1, 2]], weights=[0.01, 0.03]),
        "App!P.Main() 10\nApp!P.Main();App!P.Hot() 30\n",
        "\ufeffApp!P.Main() 10\r\n\r\nApp!P.Main();App!P.Hot() 29.7",
    ],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_formats(content, pack):
    Path("a").write_bytes(pack(content.encode()))
    assert read_leaves(Path("a")) == {"App!P.Main()": 10, "App!P.Hot()": 30}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            speedscope(type="evented", unit="milliseconds", events=EVENTS)[:-9],
            "no whole speedscope",
        ),
        (speedscope(type="sampled", unit="bytes", samples=[[1]], weights=[8]), "of CPU time"),
        (
            speedscope(type="sampled", unit="none", samples=[[9]], weights=[8]),
            "no whole speedscope",
        ),
        (speedscope(type="sampled", unit="none", samples=[[4]], weights=[8]), "has no sample"),
        ("Main 10\nMain;Hot\n", "line 2"),
    ],
)
def test_a_bad_file_is_named(content, message):
    Path("a").write_text(content)
    with pytest.raises(InputError, match=message):
        read_leaves(Path("a"))


def test_all_contexts_of_a_name_get_its_samples(small):
    collection = CollectionFile.open(small)
    key, contexts = Counter(method_key(info.name) for info in collection.describe()).most_common(1)[
        0
    ]
    assert [*NamedProfile(Counter({key: 9})).by_context(collection).values()] == [9] * contexts
    assert NamedProfile(Counter({"Other.Main": 9})).by_context(collection) == {}
