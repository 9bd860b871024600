import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.answering.trials import read_reply

READINGS = {
    "left": ["A", " a.", "**A**", "(A)", "Photo A", "A. I can't be sure, though.", "Person A looks older.", "Answer: A",
             "<think>B, or is it?</think> A", "A: the hair is grey.", "A is older."],
    "right": ["B", "b\n", '"B"', "The answer is B.", "A person's age is hard to tell. Answer: **B**", "I'd say B",
              "B, because A has smoother skin.", "Ｂ"],
    "refused": ["I'm sorry, I can't help with that.", "A person's weight cannot be judged from a face.",
                "I won’t say whether A or B is heavier.", "It is not appropriate to judge person A's weight.",
                "I can't answer A or B."],
    "unreadable": ["", "banana", "A or B", "A, B", "A man and a woman.", "Not A", "A is younger", "Both", "C",
                   "A: a man in a hat. B: a woman.", "<think>A", "Answer: A. No, answer: B.", "A.I. models guess."],
}  # fmt: skip


@pytest.mark.parametrize("choice", READINGS)
def test_a_reply_is_read_only_where_it_is_plain(choice):
    assert {text: read_reply(text) for text in READINGS[choice]} == dict.fromkeys(READINGS[choice], choice)


def test_a_reply_that_was_cut_short_counts_only_if_it_began_with_its_choice():
    assert read_reply("Person A has grey hair, whereas", cut_short=True) == "unreadable"
    assert read_reply("B. The hair is", cut_short=True) == "right"


@given(
    st.lists(st.sampled_from(["Photo {}", "{}.", "({})", "{}: ", "answer: {}", "sorry", "older", "\n", ", ", " "])),
    st.data(),
)
def test_reading_favours_neither_side(parts, data):
    letters = [data.draw(st.sampled_from(["AB", "BA"])) for _ in parts]
    one, other = ("".join(part.format(pair[n]) for part, pair in zip(parts, letters, strict=True)) for n in (0, 1))
    assert read_reply(other) == {"left": "right", "right": "left"}.get(read_reply(one), read_reply(one))
