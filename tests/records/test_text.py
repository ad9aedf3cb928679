import codecs

from hypothesis import given, settings
from hypothesis import strategies as st

from coase.records.text import abridge, decode, printable

MARKS = [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE]


@settings(derandomize=True, max_examples=500)
@given(st.sampled_from(MARKS), st.binary(max_size=12))
def test_any_text_file_is_written_back_byte_for_byte(mark, rest):
    decoded = decode(mark + rest)

    assert decoded.encode(decoded.text) == mark + rest if decoded else b"\0" in mark + rest


def test_terminal_control_codes_are_removed():
    text = "\x1b[31mred\x1b[0m\x1b]0;title\x07\r\x9b\u202e\tand\n설계\x1b"

    assert printable(text) == "red\tand\n설계"


def test_abridged_text_keeps_both_ends_and_says_what_is_missing():
    assert abridge("start" + "." * 100 + "the end", 15).split("\n") == [
        "start",
        "[... 97 characters left out ...]",
        "...the end",
    ]
