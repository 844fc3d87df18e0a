import numpy as np
import pytest
from tracr.rasp import rasp
from tracr.rasp.rasp import Aggregate, Comparison, Map, Select, SelectorWidth, indices, tokens

import compiler
from compiler import CompileError, InputError, compile_rasp_to_model, ops
from tests.compiler.running import BOS, PAD, run, run_dense, verified

everything = Select(tokens, tokens, Comparison.TRUE)


def shifted(values):
    return Aggregate(Select(indices, indices - 1, Comparison.EQ), values, default=0)


def size(program):
    weights = verified(program, range(4), 6).weights
    heads = sum(len(layer.heads) for layer in weights.layers)
    return {"heads": heads, "width": weights.width, "non-zero": weights.layer_nonzeros}


def test_equal_subexpressions_are_built_once():
    once = shifted(tokens)
    assert size(shifted(tokens) * shifted(tokens)) == size(once * once)


@pytest.mark.parametrize(
    "make",
    [
        lambda k: Map(lambda x: x * k, tokens),
        lambda k: Map(lambda x, k=k: x * k, tokens),
        lambda k: Map(lambda x, *, k=k: x * k, tokens),
        lambda k: (tokens * k) * 1,
        lambda k: rasp.Full(k),
        lambda k: ops.lookup(tokens, indices - 1, default=k),
        lambda k: ops.table(tokens, {1: k}),
        lambda k: ops.where(tokens == 1, k, 5),
        lambda k: SelectorWidth(Select(tokens, tokens, lambda key, _: key == len(repr(k)))),
    ],
)
def test_expressions_that_differ_only_in_a_constant_stay_apart(make):
    for one, other in (1, 2), (1, 1.0), (1, True), (0.0, -0.0):
        verified(rasp.SequenceMap(lambda *both: repr(both), make(one), make(other)), range(4), 2)


def test_what_the_output_ignores_is_dropped():
    unused = SelectorWidth(Select(tokens, tokens, Comparison.EQ))
    ignoring = rasp.SequenceMap(lambda kept, _: kept, shifted(tokens), unused)
    assert size(ignoring) == size(shifted(tokens))
    assert size(shifted(tokens) + unused)["heads"] == 2


def test_aggregates_with_one_selector_share_a_head():
    assert size(shifted(tokens) * shifted(indices))["heads"] == 1


@pytest.mark.parametrize(
    "function",
    [lambda a, b: 2 * a - b, lambda a, b: a + b > 70, lambda a, b: a == b, lambda a, b: a < b],
    ids=["affine", "threshold", "equality", "order"],
)
def test_an_opaque_function_with_structure_is_not_a_quadratic_table(function):
    model = verified(rasp.SequenceMap(function, tokens, indices), range(100), 100, trials=4)
    assert model.weights.mlp_size <= 4


@pytest.mark.parametrize("function", [lambda n: n % 100, lambda n: n % 2, lambda n: str(n)[0]])
def test_any_function_of_a_long_count_is_exact(function):
    # Causal, so that one input shows every count.
    counted = Map(function, SelectorWidth(Select(tokens, tokens, Comparison.EQ)))
    model = compile_rasp_to_model(counted, "ab", 1024, causal=True)
    assert run(model, "a" * 1024) == [function(n) for n in range(1, 1025)]


def test_shared_expressions_are_visited_once():
    value = tokens
    for _ in range(60):
        value = rasp.SequenceMap(lambda a, b: (a + b) % 3, value, shifted(value))
    verified(value, range(3), 4, trials=10)


def test_a_shared_selector_is_scored_once():
    selector = Select(tokens, tokens, Comparison.EQ)
    for _ in range(60):
        selector = rasp.SelectorAnd(selector, selector)
    verified(SelectorWidth(selector), "ab", 4)


def test_a_count_too_long_to_round_at_once_is_exact():
    counted = SelectorWidth(Select(tokens, tokens, Comparison.EQ))
    model = compile_rasp_to_model(rasp.numerical(counted), "ab", 3000, causal=True)
    assert run(model, "a" * 3000) == list(range(1, 3001))


def test_the_result_has_the_attributes_of_tracrs():
    program = shifted(tokens).named("previous")
    model = compile_rasp_to_model(program, {1, 2}, 3, False, "<s>", "<pad>", mlp_exactness=7)
    output, config, width = model.apply(["<s>", 2, 1]), model.model_config, model.weights.width
    assert output.decoded == ["<s>", 0, 2]
    assert len(model.residual_labels) == width
    assert "previous" in model.residual_labels
    assert [x.shape for x in output.residuals] == [(1, 3, width)] * 2 * config.num_layers
    assert np.allclose(output.input_embeddings + sum(output.layer_outputs), output.residuals[-1])
    assert output.attn_logits[0].shape == (1, config.num_heads, 3, 3)
    assert model.params["transformer/layer_0/attn/query"]["w"].shape[0] == width
    logits = output.transformer_output[0, 1:] @ model.params["unembed"]["w"]
    assert model.output_encoder.decode(logits.argmax(axis=1).tolist()) == [0, 2]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([BOS, "z"], "'z' is not in the model's vocabulary"),
        ([BOS, *"aaaa"], "has 4 tokens after the first, and the model takes 3"),
        (["a"], "must come first"),
        ([], "must come first"),
        ([BOS, "a", BOS], "and only there"),
        ([BOS, PAD, "a"], "may only come at the end"),
        ([BOS, ["a"]], "flat sequence"),
    ],
)
def test_an_input_that_the_model_cannot_hold_is_refused(inputs, message):
    with pytest.raises(InputError, match=message):
        compile_rasp_to_model(tokens, "ab", 3).apply(inputs)


# A program, its vocabulary, an input with a value, one without, and the cause.
UNDEFINED = {
    "map": (Map(lambda x: 6 // x, tokens), [0, 2], [2, 2], [2, 0], "ZeroDivisionError"),
    "strings": (Aggregate(everything, tokens), "ab", "a", "ab", "not all numbers"),
    "mixed": (Aggregate(everything, tokens), [1, "b"], [1, 1], [1, "b"], "not all numbers"),
    "predicate": (
        SelectorWidth(Select(tokens, tokens, Comparison.LT)),
        [1, "b"],
        ["b", "b"],
        [1, "b"],
        "TypeError",
    ),
    "constant": (rasp.ConstantSOp([5, 6]), "a", "aa", "a", "must have 2 tokens"),
}


@pytest.mark.parametrize("execute", [run, pytest.param(run_dense, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", UNDEFINED)
def test_an_input_on_which_the_program_has_no_value_is_refused(name, execute):
    program, vocab, good, bad, cause = UNDEFINED[name]
    model = verified(program.named("answer"), vocab, 2)
    assert execute(model, good) == program(list(good))
    with pytest.raises(InputError, match=f"has no value on this input: .*{cause}"):
        execute(model, bad)


@pytest.mark.parametrize(
    ("program", "causal", "remedy"),
    [
        (
            Map(lambda x: x.missing, tokens),
            False,
            r"every input \(AttributeError.*mend the program",
        ),
        (rasp.numerical(Map(str, tokens)), False, "keep it categorical"),
        (rasp.numerical(tokens * 10**9 + 1), False, "use smaller values"),
        (Aggregate(everything, tokens * 1e-9 + indices), False, r"keep (it|them) numerical"),
        (rasp.length, True, r"use `indices \+ 1`"),
        (rasp.ConstantSOp([1] * 6), True, "use a function of rasp.indices"),
        (tokens == indices, False, "use rasp.SequenceMap"),
    ],
)
def test_a_refusal_names_the_expression_and_a_remedy(program, causal, remedy):
    with pytest.raises(CompileError, match=f"cannot compile `culprit`.*{remedy}") as refusal:
        compile_rasp_to_model(program.named("culprit"), [0, 1], 6, causal)
    assert isinstance(refusal.value, NotImplementedError)


@pytest.mark.parametrize(
    ("vocab", "length", "message"),
    [
        ([], 3, "empty"),
        ([1, True], 3, "are equal"),
        ([[1]], 3, "cannot be a token"),
        ([float("nan")], 3, "cannot be a token"),
        (["a", BOS], 3, "must differ"),
        ("ab", 0, "at least 1"),
        ("ab", 2.5, "whole number"),
    ],
)
def test_bad_arguments_are_named(vocab, length, message):
    with pytest.raises(ValueError, match=message):
        compile_rasp_to_model(tokens, vocab, length)


def test_a_selector_is_not_a_program():
    with pytest.raises(CompileError, match="must be an SOp"):
        compile_rasp_to_model(everything, "ab", 3)


def test_a_language_model_writes_only_its_own_tokens():
    following = ops.table(tokens, {"a": "b"}, default="a")
    model = compiler.compile_language_model(following, "ab", context=4, bos="^")
    assert run(model, "aba") == list("bab")
    assert model.output_encoder.tokens == model.input_encoder.tokens
    with pytest.raises(CompileError, match="it can give 'b'; add that to the vocabulary"):
        compiler.compile_language_model(following, "ac", context=4, bos="^")
