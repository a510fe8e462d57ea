import shutil
from pathlib import Path

import pytest
from support import AWKWARD, ROOT, manifest, methods, spmi, spmi_json

from spmi.dotnet.csharp import compile_program, copy_references
from spmi.dotnet.images import is_managed

PMI = ["collect", "-collection_type", "pmi", "-output_mch_path", "c.mch", "--overwrite"]


@pytest.fixture
def library(workload, tmp_path):
    return shutil.copytree(workload.parent.parent / "lib", tmp_path / AWKWARD)


def names(glob):
    return {
        method["name"].rpartition(":")[2]
        for method in methods("c.mch", glob)
        if method["code_bytes"]
    }


def test_every_method_is_compiled_and_none_is_run(library, workload, runtime, tmp_path):
    shutil.copy(runtime.framework / "libSystem.Native.so", library / "Native.dll")
    done = spmi(*PMI, "-assemblies", library, env={"RAN": tmp_path / "ran"})
    assert "Skipping 1 native file: Native.dll" in done.stderr
    assert names("Library`1*") == {".cctor()", ".ctor()", "Before()", "Fatal(int,int)", "After()"}
    assert len(methods("c.mch", "Library`1*:After")) > 1
    assert "could not be prepared" in done.stderr
    assert not Path("ran").exists()

    spmi(*PMI, "-assemblies", library, "-pmi_path", workload.parent.parent / "plugin")
    assert "NeedsThePlugin()" in names("Library`1*")


def test_a_method_that_crashes_the_driver_costs_only_itself(library, faulty_jit):
    spmi(*PMI, "-assemblies", library)
    size = methods("c.mch", "Fatal")[0]["il_bytes"]
    fault = {"FAULT": "crash", "FAULT_IN": "dotnet", "FAULT_IL_BYTES": size}
    result = spmi_json(*PMI, "-assemblies", library, "-jit_path", faulty_jit, env=fault)
    assert "Fatal, which is left out" in result["payloads"][0]["notes"][0]
    assert "the JIT did not finish compiling Library`1:Fatal" in result["payloads"][0]["notes"][-1]
    assert names("Library`1*") >= {"Before()", "After()"}
    assert "Fatal(int,int)" not in names("Library`1*")


def test_an_assembly_of_which_nothing_compiles_fails(sdk, workload):
    shutil.copytree(workload.parent.parent, ".", dirs_exist_ok=True)
    Path("Needy.cs").write_text("static class Needy { static void Main() => new Plugin(); }")
    compile_program(sdk, Path(), "needy/Needy.dll", ["Needy.cs", "-r:plugin/Plugin.dll"])
    assert "no method of" in spmi(*PMI, "-assemblies", "needy", code=1).stderr


def test_framework_assemblies_replay_identically(runtime):
    assemblies = [
        runtime.framework / f"System.{name}.dll" for name in ("Linq", "Runtime", "Net.Ping")
    ]
    result = spmi_json(*PMI, "-assemblies", *assemblies, "-exclude", "PING")
    assert [payload["name"] for payload in result["payloads"]] == ["System.Linq.dll"]
    assert result["dropped"] == 0
    assert len(methods("c.mch", "System.Linq.*")) > 3000
    assert spmi_json("replay", "-mch_files", "c.mch")["identical"] == result["contexts"]


def test_headers_tell_managed_from_native(runtime, workload):
    assert is_managed(workload)
    assert is_managed(runtime.framework / "System.Linq.dll")  # precompiled, with 64-bit headers
    image = bytearray(workload.read_bytes())
    directory = int.from_bytes(image[0x3C:0x40], "little") + 24 + 96 + 14 * 8
    image[directory : directory + 8] = bytes(8)
    for content in (image, workload.read_bytes()[:200], b""):
        Path("a.dll").write_bytes(content)
        assert not is_managed(Path("a.dll"))


def test_wrong_inputs(library):
    assert "does not exist" in spmi(*PMI, "-assemblies", library, "absent", code=1).stderr
    assert "-assemblies" in spmi(*PMI, code=2).stderr
    spmi("collect", "-collection_type", "run", "-assemblies", library, code=2)


def compile_library(sdk, name, *references):
    shutil.copy(ROOT / "tests" / "programs" / f"{name}.cs", ".")
    Path("Main.cs").write_text("class Entry { static void Main() { } }")
    copy_references(sdk, Path())
    sources = [f"{name}.cs", "Main.cs", *(f"-r:{reference}" for reference in references)]
    compile_program(sdk, Path(), f"bin/{name}.dll", sources)
    return f"bin/{name}.dll"


def test_constraints_are_met_with_the_assemblys_own_types(sdk):
    done = spmi(*PMI, "-assemblies", compile_library(sdk, "Constrained"))
    (payload,) = manifest("c.mch")["payloads"]
    assert (payload["prepared"], payload["skipped"]) == (15, 0)
    assert "Constrained.dll: 15 methods prepared, 0 skipped" in done.stderr
    assert len({name.partition("[")[0] for name in names("Constrained:*")}) == 4


def test_other_shared_frameworks_are_searched_or_named(sdk, runtime_with_aspnet):
    (http,) = runtime_with_aspnet.glob("shared/*/*/Microsoft.AspNetCore.Http.Abstractions.dll")
    library = compile_library(sdk, "Web", shutil.copy(http, "."))
    assert "framework Microsoft.AspNetCore.App" in spmi(*PMI, "-assemblies", library).stderr
    spmi(*PMI, "-assemblies", library, "-dotnet", runtime_with_aspnet)
    assert names("Web:*") == {"Status(Microsoft.AspNetCore.Http.HttpContext)", "Plain(int)"}


def test_two_builds_get_the_same_instantiations(sdk):
    generic = "public class Box<T> { T item; public T Get() => item; }"
    copy_references(sdk, Path())
    names = []
    for build, extra in (("a", ""), ("b", "class Extra { void Unrelated() {} }")):
        Path("L.cs").write_text(f"{extra} {generic} class P {{ static void Main() {{}} }}")
        compile_program(sdk, Path(), f"{build}/L.dll", ["L.cs"])
        flags = ["-assemblies", f"{build}/L.dll", "-output_mch_path", f"{build}.mch"]
        spmi("collect", "-collection_type", "pmi", *flags)
        names.append({method["name"] for method in methods(f"{build}.mch", "Box*")})
    assert len(names[0]) > 4
    assert names[0] == names[1]
