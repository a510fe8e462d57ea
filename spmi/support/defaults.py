"""Defaults that both the flags and the operations state. The flags can so be loaded alone."""

DEFAULT_TOP = 100  # listings for each collection
DEFAULT_WORKER_WAIT = 60.0
DEFAULT_SAMPLER = "builtin"
