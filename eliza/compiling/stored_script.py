"""A script as JSON, so that a model file carries the script that it was compiled from."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from eliza.language import script as keyword
from eliza.synthetic import script as synthetic

_TYPES = {
    "script": keyword.Script,
    "rule": keyword.Rule,
    "decomposition": keyword.Decomposition,
    "reassembly": keyword.Reassembly,
    "one_of": keyword.OneOf,
    "tagged": keyword.Tagged,
    "synthetic_script": synthetic.SyntheticScript,
    "synthetic_rule": synthetic.Rule,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def to_json(part: Any) -> Any:
    if isinstance(part, tuple):
        return list(map(to_json, part))
    if name := _NAMES.get(type(part)):
        return {name: {f.name: to_json(getattr(part, f.name)) for f in fields(part)}}
    if isinstance(part, Mapping):
        return {"mapping": {key: to_json(value) for key, value in part.items()}}
    return part


def from_json(stored: Any) -> Any:
    if isinstance(stored, dict):
        ((name, content),) = stored.items()
        content = {key: from_json(value) for key, value in content.items()}
        return content if name == "mapping" else _TYPES[name](**content)
    return tuple(map(from_json, stored)) if isinstance(stored, list) else stored
