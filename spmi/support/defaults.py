"""Defaults that both the flags and the operations state. The flags can so be loaded alone."""

DEFAULT_TOP = 100  # listings for each collection
DEFAULT_WORKER_WAIT = 60.0
DEFAULT_SAMPLER = "builtin"
DEFAULT_TYPE = "run"
DEFAULT_MAX_DROPPED_PERCENT = 1.0
PAYLOAD_TIMEOUT = 3600.0
