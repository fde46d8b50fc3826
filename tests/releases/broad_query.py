"""Writes one query that asks a server for nearly every field of everything that it holds."""

from collections.abc import Mapping
from typing import Any

INTROSPECTION = """{ __schema { types { name kind interfaces { name }
    fields { name args { name type { kind } } type { name ofType { name ofType { name ofType { name } } } } } } } }"""

# Their answers rightly change with each start or migration.
CHANGING = {"dbSeq", "backupStatus"}


def type_name(field: Mapping[str, Any]) -> str:
    reference = field["type"]
    while reference["name"] is None:
        reference = reference["ofType"]
    return str(reference["name"])


class BroadQuery:
    """An entity that a root field lists is spelled out there, and is only an id anywhere else."""

    def __init__(self, introspected: Mapping[str, Any]) -> None:
        self.types = {each["name"]: each for each in introspected["__schema"]["types"]}
        listed = {type_name(field).removesuffix("Connection") for field in self.fields("Query")}
        self.listed_entities = {name for name in listed if self.types[name]["interfaces"]}

    def fields(self, name: str) -> list[Mapping[str, Any]]:
        """Those that need no argument. `edges` would only repeat `nodes`."""
        return [
            field
            for field in self.types[name]["fields"]
            if field["name"] not in {"edges", *CHANGING}
            and all(argument["type"]["kind"] != "NON_NULL" for argument in field["args"])
        ]

    def select(self, field: Mapping[str, Any], is_top: bool) -> str:
        name = type_name(field)
        if self.types[name]["fields"] is None:
            return str(field["name"])
        if name in self.listed_entities and not is_top:
            return f"{field['name']} {{ id }}"
        takes_page = any(argument["name"] == "first" for argument in field["args"])
        page = f"(first: {100 if is_top else 5})" if takes_page else ""
        inner = (self.select(each, is_top and each["name"] == "nodes") for each in self.fields(name))
        return f"{field['name']}{page} {{ {' '.join(inner)} }}"

    def text(self) -> str:
        return "{\n" + "".join(f"  {self.select(field, True)}\n" for field in self.fields("Query")) + "}\n"
