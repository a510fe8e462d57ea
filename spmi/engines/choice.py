"""Chooses the engine: that of a Core_Root where there is one, and else the built-in one."""

from pathlib import Path

from spmi.dotnet.finder import Finder
from spmi.engines.builtin.engine import BuiltinEngine
from spmi.engines.core_root.layout import CoreRoot, find_checkout
from spmi.engines.interface import Engine
from spmi.engines.request import EngineRequest
from spmi.support.errors import InputError, UsageError


def choose_engine(request: EngineRequest, finder: Finder, *, must_run: bool) -> Engine:
    """Reading and storing collections also works in a checkout that is not built."""
    checkout = find_checkout(Path.cwd())
    core_root = _find_core_root(request, checkout, must_run)
    if core_root is None:
        engine = BuiltinEngine(request, finder)
        if must_run:
            engine.check_request()
        return engine
    from spmi.engines.core_root.engine import CoreRootEngine  # slow to import

    return CoreRootEngine(request, finder, core_root)


def _find_core_root(
    request: EngineRequest, checkout: Path | None, must_run: bool
) -> CoreRoot | None:
    product = request.product_location and request.product_location.absolute()

    def core_root(root: Path, unbuilt: Path | None = None) -> CoreRoot:
        return CoreRoot(
            root=root,
            build=request.build,
            checkout=checkout,
            product=product,
            jit_name=request.jit_name,
            unbuilt=unbuilt,
        )

    if request.core_root:
        if request.names_a_runtime:
            raise UsageError("-core_root brings its own runtime", "Leave out -dotnet and -runtime.")
        root = request.core_root.absolute()
        if not root.is_dir():
            raise InputError(f"the Core_Root {root} is not a folder", "Check -core_root.")
        return core_root(root)
    if checkout is None or request.names_a_runtime:
        return None
    root = CoreRoot.default_in(checkout, request.build)
    if root.is_dir():
        return core_root(root)
    tools = product or CoreRoot.product_in(checkout, request.build)
    if tools.is_dir():
        return core_root(tools, unbuilt=root)
    if must_run:
        raise InputError(
            f"this dotnet/runtime checkout has neither {root} nor {tools}",
            "Build it, or pass -build_type or -core_root. For a stock .NET, pass -runtime.",
        )
    return None
