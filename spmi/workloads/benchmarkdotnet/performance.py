"""The benchmark projects of a dotnet/performance checkout."""

from collections.abc import Sequence
from pathlib import Path

from spmi.workloads.benchmarkdotnet.project import Project

_DEMOS = "real-world/bepuphysics2/DemoBenchmarks"

# By the names of upstream's collections. The paths are below src/benchmarks.
COLLECTIONS = {
    "benchmarks": ["micro/MicroBenchmarks"],
    "realworld": [
        _DEMOS,
        "real-world/ILLink/ILLinkBenchmarks",
        "real-world/ImageSharp/ImageSharp.Benchmarks",
        "real-world/Microsoft.ML.Benchmarks/Microsoft.ML.Benchmarks",
        "real-world/Roslyn/CompilerBenchmarks",
        "real-world/PowerShell.Benchmarks/PowerShell.Benchmarks",
    ],
}

# The other classes of that project have no category, which the harness refuses.
_RUNNABLE_DEMOS = (
    "CollisionBatcherTaskBenchmarks",
    "GroupedCollisionTesterBenchmarks",
    "GatherScatterBenchmarks",
    "OneBodyConstraintBenchmarks",
    "TwoBodyConstraintBenchmarks",
    "ThreeBodyConstraintBenchmarks",
    "FourBodyConstraintBenchmarks",
    "SweepBenchmarks",
    "ShapeRayBenchmarks",
    "ShapePileBenchmark",
    "RagdollTubeBenchmark",
)


def performance_projects(
    checkout: Path, collection: str, filters: Sequence[str], workplace: Path
) -> list[Project]:
    folder = workplace / checkout / "src" / "benchmarks"
    return [
        Project(folder / f"{name}.csproj", filters or _usual_filters(name), workplace)
        for name in COLLECTIONS[collection]
    ]


def _usual_filters(project: str) -> list[str]:
    if project == _DEMOS:
        return [f"*{name}.*" for name in _RUNNABLE_DEMOS]
    return ["*"]
