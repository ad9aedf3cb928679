"""Converts a Word file's text to Markdown. Headings come from its paragraph styles."""

import io
import zipfile

import mammoth

from coase.spec.html import convert_html

_MAX_UNPACKED_BYTES = 500_000_000
_STYLES = "p[style-name='Title'] => h1:fresh"


def convert_word(content: bytes) -> str:
    """Raises `ValueError` if the file cannot be read."""
    file = io.BytesIO(content)
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(each.file_size for each in archive.infolist())
        if size <= _MAX_UNPACKED_BYTES:
            described = mammoth.images.img_element(lambda image: {})  # Keeps only the alt text.
            page = mammoth.convert_to_html(file, style_map=_STYLES, convert_image=described)
            return convert_html(page.value).text
    except Exception as error:  # mammoth has no error type of its own.
        raise ValueError("it is damaged, or has a password. Save a plain copy") from error
    raise ValueError("it is too large. Split it")
