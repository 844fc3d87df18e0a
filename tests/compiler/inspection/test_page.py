from tracr.rasp import rasp

import compiler
from compiler.inspection import circuit_page

MARKUP = "</script><b>"


def test_a_value_highlights_the_token_that_it_was_fetched_from(sort, browse):
    page = browse(circuit_page(sort.run([3, 1, 2])))
    page.click('[data-key="value sort 0"]')
    assert page.locator(".strip .source").all_inner_texts() == ["1"]
    assert page.locator('[data-key="value rank 1"].source').count() == 1


def test_a_variable_highlights_those_that_it_reads_by_keyboard(sort, browse):
    page = browse(circuit_page(sort))
    page.focus('#program [data-key="key"]')
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert page.inner_text("#program .chosen") == "rank"
    assert page.locator("#program .source").all_inner_texts() == ["key"]


def test_there_is_a_dark_theme(sort, browse):
    page = browse(circuit_page(sort))
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.click("#theme")
    assert page.evaluate(background) != light


def test_markup_stays_text(browse):
    program = rasp.Map(str.lower, rasp.tokens).named(MARKUP)
    model = compiler.compile_rasp_to_model(program, [MARKUP, "a"], 3)
    page = browse(circuit_page(model.run([MARKUP, "a"]), title=MARKUP))
    assert page.title() == MARKUP
    assert page.locator(".strip .token").all_inner_texts() == [MARKUP, "a"]
