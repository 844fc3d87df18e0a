"""A script as JSON, so that a model file carries the script that it was compiled from."""

from collections.abc import Mapping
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
        return [each if type(each) is str else to_json(each) for each in part]
    if name := _NAMES.get(type(part)):
        return {name: {field: to_json(getattr(part, field)) for field in part.__match_args__}}
    if isinstance(part, Mapping):
        return {"mapping": {key: to_json(value) for key, value in part.items()}}
    return part


def from_json(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple([each if type(each) is str else from_json(each) for each in stored])
    if isinstance(stored, dict):
        ((name, content),) = stored.items()
        content = {key: from_json(value) for key, value in content.items()}
        return content if name == "mapping" else _TYPES[name](**content)
    return stored
