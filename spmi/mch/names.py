"""Method names, as a person would match them between two builds, and as a report gives them."""

import functools
import re

from spmi.mch.header import ContextInfo, Trait

# The numbers that compilers give to what they generate. An edit elsewhere in the class moves them.
_ORDINAL = re.compile(
    r"""
    (?=[0-9A-F]) (?:                          # this rules most places out at once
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
    | (?<=\):lambda_method) [0-9]+            # compiled expression trees
    | (?<=RegexRunner:Regex) [0-9]+ (?=_)     # compiled regular expressions
    )
    """,
    re.VERBOSE,
)
_NAMESPACE = re.compile(r"(?<![^\[(,])(?:\w+\.)+(?=[\w<])")
_SIGN_OF_ONE = re.compile(r"[<>|$@]|\):lambda_method|Runner:")  # far quicker to look for

# The names that .NET gives to the methods that it generates. A program can put any text in others.
_STOCK_NAME = re.compile(
    r"""
      lambda_method\d* | CallSite\.Target     # expression trees
    | Regex\d+_[A-Za-z]+                      # a setting appends the pattern to this
    | IL_STUB_\w+ | InvokeStub_.*             # these and the next are made from metadata
    | \.ctor | \w+[GS]etter                   # System.Text.Json
    | ResolveService                          # dependency injection
    """,
    re.VERBOSE,
)
_GENERATED = re.compile(r"\(dynamicClass\):(?!IL_STUB_)|[\w.]+\.CompiledRegexRunner:Regex\d")


@functools.lru_cache(maxsize=1 << 16)
def unnumbered(name: str) -> str:
    """A string literal is its own name, and keeps every digit."""
    if name.startswith('"') or not _SIGN_OF_ONE.search(name):
        return name
    return _ORDINAL.sub("", name)


def ordinals(name: str) -> list[int]:
    """They sort the generated members of one method by their place in its source."""
    return [int(digits) for found in _ORDINAL.findall(name) for digits in re.findall(r"\d+", found)]


def without_parameters(name: str) -> str:
    return name.rpartition("(")[0] or name


def without_namespaces(name: str) -> str:
    return _NAMESPACE.sub("", name)


def uninstantiated(name: str) -> str:
    """A generic method loses its parameters too, as they can be type arguments."""
    owner, colon, member = name.partition(":")
    own = member.partition("(")[0]
    if not colon or "[" not in owner + own:
        return name
    return f"{owner.partition('[')[0]}:{own.partition('[')[0]}"


def own_name(name: str) -> str:
    """With no class and no parameters."""
    return without_parameters(name.partition(":")[2])


def looks_generated(name: str) -> bool:
    """For where only the name is known."""
    return _GENERATED.match(name) is not None


def public_name(info: ContextInfo) -> str | None:
    """For a report or a manifest. A generated method's name is a value of the running program."""
    name = info.name
    if name and info.traits is not None:
        return _with_public_own_name(name) if info.traits & Trait.GENERATED else name
    return name and public_subject(name)


def public_subject(name: str) -> str:
    """As `public_name`, for where only the name is known."""
    return _with_public_own_name(name) if looks_generated(name) else name


def _with_public_own_name(name: str) -> str:
    own = own_name(name)
    return name.replace(f":{own}", f":{public_own_name(own)}", 1)


def frame_name(owner: str, own: str, shows_values: bool) -> str:
    """For a profile. The runtime gives every dynamic method this owner."""
    is_hidden = owner == "dynamicClass" and not shows_values
    return f"{owner}.{public_own_name(own) if is_hidden else own}"


def public_own_name(generated: str) -> str:
    if not generated or _STOCK_NAME.fullmatch(generated):
        return generated
    regex = re.match(r"Regex\d+_[A-Za-z]+_", generated)
    return f"{regex[0] if regex else ''}<hidden>"
