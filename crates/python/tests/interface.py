"""The package's public names and signatures as lines of text, and whether a later list keeps them.

Run it to print the list of the installed package.
"""

import importlib
import inspect
from inspect import Parameter

MODULES = ["bifolio", "bifolio.duckdb", "bifolio.errors", "bifolio.spark"]
PROTOCOLS = {"__enter__", "__exit__", "__getitem__", "__getitems__", "__iter__", "__len__"}
# The defaults that only tune speed or memory aren't promised.
TUNING = {"file_bytes", "memory_budget"}
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def describe_package():
    lines = []
    for module in map(importlib.import_module, MODULES):
        names = getattr(module, "__all__", None) or filter(is_public, vars(module))
        for name in sorted(names):
            lines += describe(f"{module.__name__}.{name}", getattr(module, name))
    return lines


def is_public(name):
    return not name.startswith("_") or name in PROTOCOLS


def describe(name, item):
    if inspect.isclass(item):
        return describe_class(name, item)
    if inspect.isroutine(item):
        return [f"{name}{bare_signature(item)}"]
    return [name]


def describe_class(name, item):
    bases = [base for base in item.__mro__[1:-1] if is_public(base.__name__)]
    lines = [f"{name} is a class", *(f"{name} inherits {base.__name__}" for base in bases)]
    if has_own_constructor(item):
        lines.append(f"{name}{bare_signature(item)}")
    members = set()
    for own in item.__mro__:
        if own is item or own.__module__ != "builtins":
            members.update(vars(own), inspect.get_annotations(own))
    for member in sorted(filter(is_public, members)):
        lines += describe(f"{name}.{member}", getattr(item, member, None))
    return lines


def has_own_constructor(item):
    is_in_python = inspect.isfunction(item.__init__) or inspect.isfunction(item.__new__)
    return is_in_python or bool(item.__text_signature__)


def bare_signature(item):
    """Without annotations and `self`."""
    parameters = []
    for parameter in inspect.signature(item).parameters.values():
        if parameter.name in TUNING and parameter.default is not Parameter.empty:
            parameter = parameter.replace(default=None)
        if parameter.name != "self":
            parameters.append(parameter.replace(annotation=Parameter.empty))
    return inspect.Signature(parameters)


def broken_lines(released, current):
    """The released lines that a program can no longer rely on."""
    signatures = dict(parse(line) for line in current if "(" in line)

    def is_kept(line):
        if "(" not in line:
            return line in current
        name, old = parse(line)
        return name in signatures and accepts_every_call(signatures[name], old)

    return [line for line in released if not is_kept(line)]


def parse(line):
    name, _, parameters = line.partition("(")
    function = eval(f"lambda {parameters.removesuffix(')')}: None", {})
    return name, inspect.signature(function).parameters


def accepts_every_call(new, old):
    """Whether each argument goes to the same parameter, and leaving one out means the same."""
    successors = [successor(before, at, new) for at, before in enumerate(old.values())]
    for before, after in zip(old.values(), successors, strict=True):
        if after is None:
            return False
        if before.default is not Parameter.empty and repr(after.default) != repr(before.default):
            return False
    added = [parameter for parameter in new.values() if parameter not in successors]
    return all(each.default is not Parameter.empty or each.kind in VARIADIC for each in added)


def successor(before, position, new):
    """The new parameter that takes whatever `before` took, if any does."""
    if before.kind in VARIADIC:
        return next((after for after in new.values() if after.kind == before.kind), None)
    by_position = dict(enumerate(each for each in new.values() if each.kind in POSITIONAL))
    if before.kind == Parameter.POSITIONAL_ONLY:
        return by_position.get(position)
    after = new.get(before.name)
    if after is None or after.kind in (Parameter.POSITIONAL_ONLY, *VARIADIC):
        return None
    if before.kind == Parameter.KEYWORD_ONLY or after is by_position.get(position):
        return after
    return None


if __name__ == "__main__":
    print(*describe_package(), sep="\n")
