from dataclasses import replace

import pytest

from eliza.synthetic.conversation_file import read_conversations, write_conversations
from eliza.synthetic.script import Rule, SyntheticScript
from eliza.synthetic.table import MAX_LINE_CHARACTERS

SMALL = SyntheticScript((Rule((0, "a", "b", "a"), (("x", 1),)), Rule((0,), (("n",),))))


def read(tmp_path, *rows):
    (tmp_path / "c.csv").write_text("\n".join(["conv_id;input", *rows]))
    return list(read_conversations(tmp_path / "c.csv", SMALL))


def test_round_trip(script, conversations, tmp_path):
    write_conversations(conversations, script, tmp_path / "c.csv")
    assert list(read_conversations(tmp_path / "c.csv", script)) == conversations


def test_writes_the_reference_files_as_they_are(reference_set, tmp_path):
    folder, script = reference_set
    original = folder / "conversations.csv"
    write_conversations(read_conversations(original, script), script, tmp_path / "c.csv")
    assert (tmp_path / "c.csv").read_text().splitlines() == original.read_text().splitlines()


def test_a_reply_that_copies_other_words_is_kept(tmp_path):
    ((first, second),) = read(tmp_path, "0;U a b a b a . E x b a . U .  E n .")
    assert (first.reply, second.words) == (["x", "b", "a"], [])


def test_the_other_null_cycling_is_noticed(script, conversations, tmp_path):
    write_conversations(conversations, script, tmp_path / "c.csv")
    with pytest.raises(ValueError, match="other null cycling"):
        list(read_conversations(tmp_path / "c.csv", replace(script, dequeues_advance_null=False)))


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        ("", "turn 1 is not of the form"),
        ("$ U c . E n . U c . E n", "turn 2 is not of the form"),
        ("$ U c . U c . E n .", "turn 1 is not of the form"),
        ("$ U C . E n .", "'C' is not a word"),
        ("$ U c . E x .", "turn 1 has the reply 'x' where the script gives 'n'"),
        ("a" * MAX_LINE_CHARACTERS, "over the limit"),
    ],
    ids=lambda value: value[:25],
)
def test_faults_name_file_line_and_cause(tmp_path, stream, cause):
    with pytest.raises(ValueError, match=f"c.csv, line 3: {cause}"):
        read(tmp_path, "0;$ U c . E n .", f"1;{stream}")


def test_a_file_of_no_rows_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no conversations"):
        read(tmp_path)


def test_an_interruption_leaves_the_earlier_file(script, conversations, tmp_path):
    def interrupted():
        yield from conversations
        raise KeyboardInterrupt

    (tmp_path / "c.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_conversations(interrupted(), script, tmp_path / "c.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
