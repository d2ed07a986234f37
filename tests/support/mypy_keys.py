"""A mypy plugin. On a TypedDict, mypy itself lets `get("typo")` and `"typo" in` pass, which would turn a check off."""

from mypy.nodes import StrExpr
from mypy.plugin import Plugin
from mypy.plugins.default import typed_dict_get_callback
from mypy.types import TypedDictType


def refuse_unknown_key(context):
    key = context.args[0][0]
    if isinstance(context.type, TypedDictType) and isinstance(key, StrExpr) and key.value not in context.type.items:
        context.api.fail(f'This TypedDict has no key "{key.value}"', context.context)
    return context.default_return_type


def checked_get(context):
    refuse_unknown_key(context)
    return typed_dict_get_callback(context)


class KnownKeys(Plugin):
    def get_method_hook(self, fullname):
        return {"typing.Mapping.get": checked_get, "typing.Mapping.__contains__": refuse_unknown_key}.get(fullname)


def plugin(_version):
    return KnownKeys
