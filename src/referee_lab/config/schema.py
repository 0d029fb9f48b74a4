"""The config's JSON schema, for editors and the workflow catalog: python -m referee_lab.config.schema

It is generated from the pydantic model, which does the checking in a run, with better messages.
"""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from referee_lab.config import Study

_SCALARS = {"type": ["string", "number", "boolean"]}


class _AsTyped(GenerateJsonSchema):
    """Describes what users type, where pydantic describes what its validators make of that."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        """Allow the shorthand that a validator expands: one item for a list, or a name for a section."""
        expanded = super().function_before_schema(schema)
        if schema["function"]["function"].__name__ == "_empty_key_takes_its_default":
            return expanded
        if "properties" in expanded:  # A shipped check needs only its name.
            return expanded | {"type": ["object", "string"], "required": []}
        return {"anyOf": [expanded, _SCALARS]}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Allow a key with a default to be left empty."""
        stated = super().default_schema(schema)
        default = {"default": stated.pop("default")} if "default" in stated else {}
        return {"anyOf": [stated, {"type": "null"}]} | default

    def str_schema(self, schema: Any) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    return {"$schema": _AsTyped.schema_dialect} | Study.model_json_schema(schema_generator=_AsTyped)


if __name__ == "__main__":
    print(json.dumps(config_schema(), indent=1))
