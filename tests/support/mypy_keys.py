"""A mypy plugin. mypy itself lets `get("typo")` and `"typo" in` pass on typed keys, which would turn a check off."""

from mypy.nodes import StrExpr
from mypy.plugin import Plugin
from mypy.plugins.default import typed_dict_get_callback
from mypy.types import Instance, LiteralType, TypedDictType, flatten_nested_unions


def known_keys(mapping):
    """Those of a TypedDict, or of a dict whose keys are literals. None where any may be there."""
    if isinstance(mapping, TypedDictType):
        return set(mapping.items)
    keys = flatten_nested_unions(mapping.args[:1]) if isinstance(mapping, Instance) else []
    return {key.value for key in keys} if keys and all(isinstance(key, LiteralType) for key in keys) else None


def refuse_unknown_key(context):
    key, known = context.args[0][0], known_keys(context.type)
    if known is not None and isinstance(key, StrExpr) and key.value not in known:
        context.api.fail(f'This mapping has no key "{key.value}"', context.context)
    return context.default_return_type


def checked_get(context):
    refuse_unknown_key(context)
    return typed_dict_get_callback(context)


class KnownKeys(Plugin):
    def get_method_hook(self, fullname):
        if fullname in ("typing.Mapping.__contains__", "builtins.dict.__contains__"):
            return refuse_unknown_key
        return checked_get if fullname == "typing.Mapping.get" else None


def plugin(_version):
    return KnownKeys
