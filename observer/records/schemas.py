"""Parts of JSON schemas, for a model's replies and the HTTP API."""

from observer.records.codec import Json


def object_of(**properties: Json) -> Json:
    """Providers that enforce one want every property required, and no other allowed."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}
