import json

import pytest

from eliza.synthetic.report import Report


@pytest.fixture
def report():
    report = Report("Title", ["right"])
    report.add("length", "11-15", [])
    for outcomes in [["right"]] * 9999 + [[]]:
        report.add("length", "6-10", outcomes)
    return report


def test_the_table_orders_numbers_and_never_rounds_up_to_all(report):
    assert str(report).splitlines() == [
        "|        |       |  cases | right |",
        "| ------ | ----- | -----: | ----: |",
        "| length | 6-10  | 10,000 | 99.9% |",
        "|        | 11-15 |      1 |  0.0% |",
    ]


def test_rows_of_another_report(report):
    summary = Report("Summary", ["right"])
    for row in ("6-10", "11-15", "absent"):
        summary.include("all", "lengths", report, ("length", row))
    assert summary.as_dict() == {"all": {"lengths": {"cases": 10_001, "right": 9999 / 10_001}}}


def test_files(report, tmp_path):
    report.write_json(tmp_path / "r.json")
    report.write_plot(tmp_path / "r.svg")
    with pytest.raises(ValueError, match="not supported"):
        report.write_plot(tmp_path / "r.doc")
    assert json.loads((tmp_path / "r.json").read_text())["length"]["6-10"]["right"] == 0.9999
    assert "11-15" in (tmp_path / "r.svg").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"r.json", "r.svg"}
