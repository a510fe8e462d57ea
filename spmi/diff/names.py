"""Method names, as a person would match them between two builds."""

import functools
import re

# The numbers that compilers give to what they generate. An edit elsewhere in the class moves them.
_ORDINAL = re.compile(
    r"""
      (?<=>\w__) [0-9][0-9_]*                 # C# lambdas, state machines, caches, hoisted locals
    | (?<=>c__DisplayClass) [0-9][0-9_]*
    | (?<=>f__AnonymousType) [0-9]+
    | (?<=>f__AnonymousDelegate) [0-9]+
    | (?<=\|) [0-9][0-9_]*                    # local functions
    | (?<=<) [0-9]+ (?=>__)                   # cached method groups
    | (?<=>F) [0-9A-F]{64} (?=__)             # file-local types, by a hash of the file's path
    | (?<=\$__) [0-9][0-9-]*                  # Visual Basic closures and lambdas
    | (?<=\$StateMachine_) [0-9]+
    | (?<=@) [0-9][0-9-]*                     # F# closures, by their line
    | (?<=lambda_method) [0-9]+               # compiled expression trees
    | (?<=Regex) [0-9]+ (?=_)                 # compiled regular expressions
    """,
    re.VERBOSE,
)
_SIGNS_OF_ONE = ("<", ">", "|", "$", "@", "lambda_method", "Regex")  # far quicker to look for


@functools.lru_cache(maxsize=1 << 16)
def unnumbered(name: str) -> str:
    """A string literal is its own name, and keeps every digit."""
    if name.startswith('"') or not any(sign in name for sign in _SIGNS_OF_ONE):
        return name
    return _ORDINAL.sub("", name)


def ordinals(name: str) -> list[int]:
    """They sort the generated members of one method by their place in its source."""
    return [int(digits) for found in _ORDINAL.findall(name) for digits in re.findall(r"\d+", found)]


def without_parameters(name: str) -> str:
    return name.rpartition("(")[0] or name
