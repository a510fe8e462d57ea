"""Plain words for the runtime's helpers that compiled code calls."""

import re

_PREFIX = "CORINFO_HELP_"
# The first that matches the start of a name holds.
_PURPOSES = {
    r"CHECKED_ASSIGN_REF": "checked write barrier",
    r"ASSIGN_|BULK_WRITEBARRIER": "write barrier",
    r"ARRADDR_ST|LDELEMA_REF": "covariance check",
    r"CHKCAST": "cast",
    r"ISINSTANCEOF": "type test",
    r"BOX": "box",
    r"UNBOX": "unbox",
    r"NEWARR|NEW_MDARR": "array allocation",
    r"NEW": "allocation",
    r"GET\w*THREADSTATIC_BASE": "thread static base",
    r"GET\w*STATIC_BASE|CLASSINIT|INIT(INST)?CLASS": "static base or class initialization",
    r"RUNTIMEHANDLE_": "generic lookup",
    r"VIRTUAL_FUNC_PTR": "virtual method lookup",
    r"TYPEHANDLE_TO_RUNTIMETYPE": "typeof",
    r"STRCNS": "string literal",
    r"RNGCHKFAIL": "failed bounds check",
    r"OVERFLOW": "failed overflow check",
    r"FAIL_FAST": "failed stack cookie check",
    r"MON_": "lock",
    r"MEMCPY": "block copy",
    r"MEMSET|MEMZERO": "block fill",
    r"POLL_GC|STOP_FOR_GC": "GC poll",
    r"INIT_PINVOKE_FRAME": "P/Invoke frame",
    r"STACK_PROBE": "stack probe",
    r"PATCHPOINT": "OSR patchpoint",
    r"\w+PROFILE": "PGO probe",
}


def purpose(callee: str) -> str | None:
    """None for a method, and for a helper that is rare or whose name says it."""
    if not callee.startswith(_PREFIX):
        return None
    name = callee.removeprefix(_PREFIX)
    return next((words for start, words in _PURPOSES.items() if re.match(start, name)), None)
