from tracr.rasp import rasp

import compiler


def variables(program):
    return set(compiler.compile_rasp_to_model(program, {1, 2}, 3).variables)


def test_a_programs_own_default_names_are_used(monkeypatch):
    def shouted(expr):
        return rasp.default_name(expr).upper()

    source = rasp.tokens.named("tokens")
    monkeypatch.setitem(rasp.DEFAULT_ANNOTATORS, "name", shouted)
    assert variables(source + 1) == {"tokens", "MAP"}


def test_a_constant_without_a_name_is_no_variable_whatever_its_class():
    class One(rasp.Full):
        pass

    assert variables((rasp.tokens + One(1)).named("total")) == {"tokens", "total"}
