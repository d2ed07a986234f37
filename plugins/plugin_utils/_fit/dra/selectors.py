"""The selectors of DeviceClasses and claims, which are written in the Common Expression Language (CEL)."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from ..._k8s.objects import KubeObject, quantity
from ..._k8s.resource_slices import Device
from ..custom_objects import UnknownError

MAX_EXPRESSION = 10_240  # Kubernetes's own limit
IDENTITIES = ("uuid", "parentUUID")


class _Ordered(NamedTuple):
    """A quantity or a version, which Kubernetes adds to the language."""

    kind: str
    key: Any


class Selectors:
    """An evaluation takes milliseconds, so devices that differ only in their identity share one."""

    def __init__(self) -> None:
        self._results: dict[tuple[str, str], bool] = {}

    def matches(self, expression: str, device: Device) -> bool:
        attributes = device.source.get("attributes") or {}
        telling = {name: value for name, value in attributes.items() if name not in IDENTITIES or name in expression}
        key = expression, json.dumps([device.id[0], telling, device.source.get("capacity")])
        if key not in self._results:
            self._results[key] = _evaluate(expression, device)
        return self._results[key]


def _evaluate(expression: str, device: Device) -> bool:
    celpy = _library()
    try:
        result = _program(expression).evaluate({"device": _as_cel(device)})
    except (celpy.CELEvalError, celpy.CELParseError, RecursionError) as error:
        reason = " ".join(str(error.args[0]).partition(" (in activation")[0].split())
        raise UnknownError(f"the selector {expression!r:.200} cannot be evaluated: {reason:.200}") from None
    if not isinstance(result, celpy.celtypes.BoolType):
        raise UnknownError(f"the selector {expression!r:.200} gives neither true nor false")
    return bool(result)


@cache
def _library() -> Any:
    try:
        import celpy  # noqa: PLC0415 - it is optional, and takes long to import
    except ImportError:
        raise UnknownError("DRA's selectors need a Python package on the controller: pip install cel-python") from None
    return celpy


@cache
def _program(expression: str) -> Any:
    celpy = _library()
    if len(expression) > MAX_EXPRESSION:
        raise UnknownError(f"a selector has more than {MAX_EXPRESSION} characters")
    types = celpy.celtypes
    functions: dict[str, Callable[..., object]] = {
        "quantity": _quantity,
        "semver": _version,
        "compareTo": lambda left, right: types.IntType(_compare(left, right)),
        "isGreaterThan": lambda left, right: types.BoolType(_compare(left, right) > 0),
        "isLessThan": lambda left, right: types.BoolType(_compare(left, right) < 0),
        "major": lambda version: types.IntType(version.key[0]),
        "minor": lambda version: types.IntType(version.key[1]),
        "lowerAscii": lambda text: types.StringType(text.lower()),
        "upperAscii": lambda text: types.StringType(text.upper()),
    }
    environment = celpy.Environment()
    return environment.program(environment.compile(expression), functions=functions)


def _as_cel(device: Device) -> object:
    """A name with no domain is in that of the device's driver."""
    types, driver = _library().celtypes, device.id[0]
    readers = {"string": types.StringType, "int": types.IntType, "bool": types.BoolType, "version": _version}

    def by_domain(entries: KubeObject, read: Callable[[KubeObject], object]) -> object:
        domains = types.MapType({types.StringType(driver): types.MapType()})
        for key, value in entries.items():
            domain, __, name = key.rpartition("/")
            domains.setdefault(types.StringType(domain or driver), types.MapType())[types.StringType(name)] = read(
                value
            )
        return domains

    def attribute(typed: KubeObject) -> object:
        return next((readers[kind](value) for kind, value in typed.items() if kind in readers), None)

    fields = {
        "driver": types.StringType(driver),
        "attributes": by_domain(device.source.get("attributes") or {}, attribute),
        "capacity": by_domain(device.source.get("capacity") or {}, lambda entry: _quantity(entry["value"])),
    }
    return types.MapType({types.StringType(name): value for name, value in fields.items()})


def _quantity(text: str) -> _Ordered:
    if (value := quantity(str(text))) is None:
        raise UnknownError(f"{str(text)!r:.60} in a selector is no quantity")
    return _Ordered("quantity", value)


def _version(text: str) -> _Ordered:
    if not re.fullmatch(r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)", text):
        raise UnknownError(f"the version {str(text)!r:.60} is not three plain numbers")
    return _Ordered("version", tuple(map(int, text.split("."))))


def _compare(left: object, right: object) -> int:
    if not (isinstance(left, _Ordered) and isinstance(right, _Ordered) and left.kind == right.kind):
        raise UnknownError("a selector compares values that are not both quantities or both versions")
    return int(left.key > right.key) - int(left.key < right.key)
