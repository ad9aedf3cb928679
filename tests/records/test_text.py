import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.records.text import abridge, abridge_longest, decode, printable

MARKS = [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.sampled_from(MARKS), st.binary(max_size=12))
def test_any_text_file_is_written_back_byte_for_byte(mark, rest):
    if decoded := decode(mark + rest):
        assert decoded.encode(decoded.text) == mark + rest


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert decode(f"# coding: latin-1\n{text}".encode()).text == f"# coding: latin-1\n{text}"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("\x1b[31mred\x1b(B\n", "utf-8"),
        ('# coding: shift_jis\nLABEL = "保存\\n" + ~x\n', "shift_jis"),
        ('puts("ファイルを表示する\\n");\n', "cp932"),
        ("// 保存文件到磁盘\nint x;\n", "gbk"),
        ("# 파일을 저장합니다\n", "euc-kr"),
        ("# Сохранить файл\nx = 1\n", "cp1251"),
        ('name = "café"\n', "latin-1"),
        ("The “price” is 5 € – no more.\n", "cp1252"),
        ("설계\r\n", "utf-16"),
        ("설계\r\n", "utf-32"),
    ],
)
def test_a_file_is_read_and_written_in_its_own_encoding(text, encoding):
    decoded = decode(text.encode(encoding))

    assert decoded.text == text
    assert decoded.encode(f"{text}more\n{text}") == f"{text}more\n{text}".encode(encoding)


@pytest.mark.parametrize("content", [b"\0\1", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(range(256))])
def test_a_binary_file_has_no_text(content, caplog):
    assert decode(content) is None
    assert not caplog.text


def test_an_edit_keeps_the_code_of_a_character_that_has_two():
    name = "名前を保存します ".encode("cp932") + b"\xfb\xfc"  # Python writes this one as EE E0.
    content = b"%b one %b\n%b\ntwo %b\n" % (name, name, name, name)
    decoded = decode(content)

    assert "髙" in decoded.text
    assert decoded.encode(decoded.text.replace("one", "1")) == content.replace(b"one", b"1")
    assert name + b"\n2 " + name in decoded.encode("0" + decoded.text.replace("two", "2"))


def test_terminal_control_codes_are_removed():
    text = "\x1b[31mred\x1b[0m\x1b]0;title\x07\r\x9b\u202e\tand\n설계\x1b"

    assert printable(text) == "red\tand\n설계"


def test_abridged_text_keeps_both_ends_and_says_what_is_missing():
    assert abridge("start" + "." * 100 + "the end", 15).split("\n") == [
        "start",
        "[... 97 characters left out ...]",
        "...the end",
    ]


def test_of_several_texts_only_the_longest_are_abridged():
    long, longer = "b" * 500, "c" * 900

    assert abridge_longest([longer, "a" * 100, long], 700) == [
        abridge(longer, 300),
        "a" * 100,
        abridge(long, 300),
    ]
    assert abridge_longest([long, longer], 1400) == [long, longer]


def test_text_that_is_abridged_twice_counts_all_that_is_missing():
    assert "[... 9,970 characters left out ...]" in abridge(abridge("x" * 10_000, 900), 30)
