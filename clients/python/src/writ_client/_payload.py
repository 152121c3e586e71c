from collections.abc import Collection
from enum import Enum
from inspect import BoundArguments, Parameter, Signature
from typing import Any

from ._errors import InvalidPayload

Payload = dict[str, Any]

_MAX_DEPTH = 64
_MAX_NUMBER = 2**53 - 1


def invalid(why: str) -> InvalidPayload:
    return InvalidPayload("INVALID_PAYLOAD", f"{why}. The action did not run.")


def copy_json(value: Any, path: str, depth: int = 0) -> Any:
    """Copies plain JSON, and refuses what json.dumps would silently turn into something else."""
    kind = type(value)
    if depth > _MAX_DEPTH:
        raise invalid(f"{path[:80]}… is nested too deep, or contains itself")
    if value is None or kind in (str, bool) or (isinstance(value, Enum) and isinstance(value, str | int)):
        return value
    if kind in (int, float):
        if not abs(value) <= _MAX_NUMBER:
            raise invalid(f"{path} is a number that JSON cannot hold exactly; pass it as a string")
        return value + 0  # Writ decides on -0.0 as 0.
    if kind in (list, tuple):
        return kind(copy_json(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(value))
    if kind is dict:
        members = list(value.items())
        if any(type(key) is not str for key, _ in members):
            raise invalid(f"{path} has a key that is not a string")
        return {key: copy_json(member, f"{path}.{key}", depth + 1) for key, member in members}
    raise invalid(f"{path} is of type {kind.__name__}, which JSON cannot hold; pass a string, number, list or dict")


def hides_names(signature: Signature) -> bool:
    """Recognises a wrapper that passes on whatever it gets, as opposed to a function of, say, *paths."""
    kinds = [parameter.kind for name, parameter in signature.parameters.items() if name not in ("self", "cls")]
    args = signature.parameters.get("args")
    return kinds == [Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD] or (args is not None and args.kind is args.VAR_POSITIONAL)


def copy_arguments(bound: BoundArguments, ignore: Collection[str]) -> Payload:
    """Replaces the arguments, defaults included, with copies that the caller cannot reach, and returns them by name."""
    bound.apply_defaults()
    payload: Payload = {}
    for name, parameter in bound.signature.parameters.items():
        if name in ignore:
            continue
        if parameter.kind is parameter.VAR_KEYWORD:
            more = bound.arguments[name] = copy_json(bound.arguments[name], "payload")
            if twice := more.keys() & (bound.arguments.keys() - {name}):
                raise invalid(f"payload.{min(twice)} is given twice")
            payload |= more
        elif bound.arguments[name] is not None or parameter.default is not None:
            payload[name] = bound.arguments[name] = copy_json(bound.arguments[name], f"payload.{name}", 1)
    return payload
