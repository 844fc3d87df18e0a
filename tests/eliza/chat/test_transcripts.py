import pytest

from eliza.chat.transcripts import Transcript, read_transcripts

GOOD = '{"script": "a.txt", "source": "x", "turns": [{"user": "hé\u2028", "eliza": "HI"}]}'


def test_reads_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_bytes(f'\ufeff{GOOD}\r\n\r\n{{"turns": [{{"user": "", "eliza": ""}}]}}'.encode())
    assert read_transcripts(path) == [
        Transcript("a.txt", ["hé\u2028"], ["HI"], line=1),
        Transcript(None, [""], [""], line=3),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "not JSON at column 2"),
        ("[" * 100_000, "brackets nest too deeply"),
        ("[]", 'expected an object with a list of "turns"'),
        ('{"turns": []}', "the conversation has no turns"),
        ('{"script": 1, "turns": [1]}', '"script" must be'),
        ('{"turns": ["hi"]}', 'turn 1 has no text under "user"'),
        ('{"turns": [{"user": "hi", "eliza": null}]}', 'turn 1 has no text under "eliza"'),
        ('{"turns": [{"user": "a", "eliza": "B"}, {"user": "c"}]}', "turn 2 has no text under"),
        ('{"turns": [{"user": "a"}, {"eliza": "B"}]}', 'turn 1 has no text under "eliza"'),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_file_line_and_cause(tmp_path, line, cause):
    path = tmp_path / "t.jsonl"
    path.write_text(f"{GOOD}\n{line}\n", encoding="utf-8")
    with pytest.raises(ValueError, match=f"t.jsonl, line 2: {cause}"):
        read_transcripts(path)


def test_an_empty_file_is_refused(tmp_path):
    (tmp_path / "t.jsonl").write_text("\n")
    with pytest.raises(ValueError, match="no conversations"):
        read_transcripts(tmp_path / "t.jsonl")
