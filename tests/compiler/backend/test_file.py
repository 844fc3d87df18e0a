import copy
import json
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file
from tracr.rasp import rasp
from tracr.rasp.rasp import indices, tokens

import compiler
from compiler import ops
from compiler.backend.file import FORMAT, VERSION
from tests.compiler.running import run

# The program of `quotients`, as the first release saved it. Never write it again.
STORED = Path(__file__).parents[1] / "stored" / "model-1.safetensors"


def quotients():
    previous = ops.lookup(tokens, indices - 1, default=None).named("previous")
    quotient = rasp.SequenceMap(divmod, previous, tokens).named("quotient")
    return compiler.Program(quotient, range(4), 4, causal=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def parts():
    with safe_open(STORED, "numpy") as file:
        names = file.keys()
        return json.loads(file.metadata()[FORMAT]), {name: file.get_tensor(name) for name in names}


def write(path, description, tensors):
    save_file(tensors, path, {FORMAT: json.dumps(description)})


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_still_opens(version):
    model = compiler.load(STORED.with_name(f"model-{version}.safetensors"))
    assert run(model, [3, 2, 1]) == [None, (1, 1), (2, 0)]
    with pytest.raises(compiler.InputError, match="ZeroDivisionError"):
        run(model, [3, 0])
    compiler.verify(quotients(), model, trials=40)


@pytest.mark.parametrize(
    "program",
    [
        quotients(),
        compiler.Program(rasp.numerical(ops.lookup(tokens, indices + 1, None)), [0.5, -2], 3),
        compiler.Program(tokens, [None, "é\n", True, 2.5, 10**30, ("a", (1,)), float("inf")], 2),
    ],
    ids=["categorical", "numerical", "odd tokens"],
)
def test_a_saved_model_comes_back_the_same(program, path):
    model = program.compile()
    model.notes["author"] = ["anyone"]
    model.save(path)
    loaded, saved = compiler.load(path), path.read_bytes()
    assert (loaded.symbols, loaded.notes) == (model.symbols, model.notes)
    compiler.verify(program, loaded, trials=40)
    loaded.save(path)
    assert path.read_bytes() == saved


class Noun(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        return type(other) is Noun and str(self) == str(other)


UNSTORABLE = [frozenset, list, dict.fromkeys, lambda x: (x, [x]), Noun, lambda x: (1, Noun(x))]
# JSON joins the halves of a surrogate pair.
UNSTORABLE += [lambda x: np.timedelta64(ord(x), "s"), lambda x: x + "\ud83d\ude00"]


@pytest.mark.parametrize("make", UNSTORABLE)
def test_a_value_that_no_file_can_hold_may_be_a_variable_but_not_an_output(make, path):
    held = rasp.Map(make, tokens).named("held")
    path.write_bytes(b"earlier")
    with pytest.raises(ValueError, match="cannot save the value"):
        compiler.compile_rasp_to_model(held, "ab", 2).save(path)
    assert path.read_bytes() == b"earlier"
    compiler.compile_rasp_to_model(rasp.Map(repr, held, simplify=False), "ab", 2).save(path)
    assert run(compiler.load(path), "b") == [repr(make("b"))]


@pytest.mark.parametrize("kept", [50, 300, 2000, -200, -1])
def test_a_truncated_file_is_named_as_such(kept, path):
    path.write_bytes(STORED.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"model\.safetensors: the model is truncated"):
        compiler.load(path)


def test_a_foreign_file_is_named_as_such(path):
    save_file({"w": np.ones(3, np.float32)}, path, {"format": "pt"})
    for content in path.read_bytes(), b"", b"(HOW DO YOU DO)", Random(0).randbytes(999):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a rasp-eliza model"):
            compiler.load(path)


def test_a_newer_format_is_named_as_such_whatever_else_it_holds(path):
    write(path, {"version": VERSION + 1}, {"other": np.ones(1)})
    with pytest.raises(ValueError, match=f"version {VERSION + 1} is newer .* upgrade"):
        compiler.load(path)


@pytest.mark.parametrize(
    ("tensor", "place", "value", "cause"),
    [
        ("rows", 0, -1, "index"),
        ("rows", -1, 10**6, "index"),
        ("columns", 0, -1, "index"),
        ("columns", -1, 2**31 - 1, "index"),
        ("rows", 0, 3, "entry order"),
        ("values", 0, np.nan, "weights"),
        ("matrices", (0, 2), 10**6, "entry count"),
        ("matrices", (0, 1), 999, "shape"),
        ("matrices", (1, 0), 2**31 - 1, "matrix size"),
    ],
)
def test_bad_entries_are_refused(tensor, place, value, cause, path):
    description, tensors = parts()
    tensors[tensor][place] = value
    write(path, description, tensors)
    with pytest.raises(ValueError, match=rf"damaged \(bad {cause}\)"):
        compiler.load(path)


def places(node):
    """Every container in a JSON value, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damage_bytes(path, random):
    content = bytearray(STORED.read_bytes())
    for _ in range(random.randint(1, 3)):
        content[random.randrange(len(content))] = random.choice(b'0129-"[{\x00\x7f\xff')
    path.write_bytes(content)


def damage_description(path, random):
    description, tensors = parts()
    top = [(description, key) for key in description]
    node, key = random.choice(random.choice([top, list(places(description))]))
    junk = [None, True, -1, 0, 10**400, 0.5, float("nan"), "", "x", [], [[]], [{}], {}]
    node[key] = copy.deepcopy(random.choice(junk))
    if random.random() < 0.2:
        del node[key]
    write(path, description, tensors)


def damage_tensors(path, random):
    description, tensors = parts()
    name = random.choice(sorted(tensors))
    old = tensors[name]
    changed = old.copy()
    changed.flat[random.randrange(old.size)] = random.choice([-1, 0, 1, 2, 50, 2**19, 2**31 - 1])
    shaped = [old[1:], old[:0], old[None], old.ravel(), old[..., :-1], old.astype(np.int64)]
    tensors[name] = np.ascontiguousarray(random.choice([changed] * 6 + shaped))
    write(path, description, tensors)


@pytest.mark.parametrize("damage", [damage_bytes, damage_description, damage_tensors])
def test_a_damaged_file_is_refused_or_safe_to_use(damage, path):
    refused = 0
    for seed in range(400):
        damage(path, Random(seed))
        try:
            model = compiler.load(path)
        except ValueError as error:
            assert str(error).startswith(f"{path}: ")
            refused += 1
            continue
        assert len(model.residual_labels) == model.weights.width
        with suppress(compiler.InputError), np.errstate(all="ignore"):
            assert len(run(model, [3, 2, 1])) == 3
            for variable in model.variables.values():
                if variable.decoder:
                    assert len(variable.decoder(np.ones((2, model.weights.width)))) == 2
    assert 100 < refused < 400


def test_version_1_gets_the_relations_that_it_spelled_in_names():
    variables = compiler.load(STORED).variables
    fresh = quotients().compile().variables
    assert {v.serves for v in variables.values()} == {"", "previous"}
    assert all(variables[name].serves == v.serves for name, v in fresh.items())


def test_any_flipped_bit_is_refused_as_damage(path):
    compiler.compile_rasp_to_model(tokens, "ab", 2).save(path)
    content, random = path.read_bytes(), Random(0)
    # Every bit up to the end of the checksum, and one bit of each later byte.
    for place in range(len(content)):
        for bit in range(8) if place < 140 else [random.randrange(8)]:
            damaged = bytearray(content)
            damaged[place] ^= 1 << bit
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="truncated or damaged"):
                compiler.load(path)


@pytest.mark.slow
def test_notes_too_large_for_safetensors_get_a_message(path):
    model = compiler.load(STORED)
    model.notes["large"] = "x" * 100_000_001
    with pytest.raises(ValueError, match=r"model\.safetensors: cannot be written.*100 MB"):
        model.save(path)
    assert not list(path.parent.iterdir())
