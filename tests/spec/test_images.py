"""Images as people save them, and the sections of a spec that they belong to."""

import base64
import io
import os
import zipfile

import pypdfium2 as pdfium
import pytest
from PIL import Image as Pillow

from coase.images import load_image
from coase.spec.changes import section_diff, sections_differ
from coase.spec.loading import load_documents
from coase.spec.sections import Spec
from tests.spec.test_loading import pdf
from tests.support.images import colour_of, decoded, png, saved

RED = Pillow.new("RGB", (64, 48), "red")


@pytest.fixture
def load(tmp_path):
    """Returns the spec, and what the user is told."""

    def load(files, *arguments):
        root, told = tmp_path / "project", []
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return Spec(load_documents(arguments or [*files][:1], root, root, bytes, told.append)), told

    return load


def colours(found):
    return [(section, colour_of(image.data)) for section, image in found]


def embedded(colour):
    return f"data:image/png;base64,{base64.b64encode(png(colour)).decode()}"


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(RED.convert("CMYK"), "JPEG"), "red"),
        (saved(RED, "GIF", save_all=True, append_images=[Pillow.new("RGB", RED.size)]), "red"),
        (saved(RED, "WEBP"), "red"),
        (saved(RED, "BMP"), "red"),
        (saved(Pillow.new("RGBA", RED.size)), "white"),
        (saved(Pillow.new("P", RED.size), transparency=0), "white"),
    ],
    ids=["CMYK", "animated", "WebP", "BMP", "transparent", "transparent palette"],
)
def test_an_image_keeps_its_look(content, colour):
    image = load_image("a", content)
    assert (colour_of(image.data), image.width, image.height) == (colour, 64, 48)


def test_a_white_drawing_and_16_bit_greys_do_not_vanish():
    logo = Pillow.new("RGBA", (64, 48))
    logo.paste("white", (0, 0, 32, 48))
    assert decoded(load_image("a", saved(logo)).data).convert("L").getextrema() == (64, 255)
    grey = load_image("a", saved(Pillow.new("I;16", (64, 48), 0x8000)))
    assert decoded(grey.data).getpixel((0, 0)) == (128, 128, 128)


def test_a_photo_is_turned_upright_and_made_small():
    exif = Pillow.Exif()
    exif[0x0112] = 6
    noise = Pillow.frombytes("RGB", (2000, 1000), os.urandom(6_000_000))
    image = load_image("a", saved(noise, "JPEG", exif=exif))
    assert (image.width, image.height) == decoded(image.data).size == (758, 1516)
    assert len(base64.b64decode(image.data)) <= 500_000


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (saved(Pillow.new("1", (10_000, 10_000))), "over 80 million pixels"),
        (png("red", (300, 300))[:200], "damaged"),
        (b"<svg/>", "Save it as PNG"),
    ],
    ids=["huge", "truncated", "SVG"],
)
def test_what_cannot_be_shown_is_refused_with_the_reason(content, reason):
    with pytest.raises(ValueError, match=reason):
        load_image("a", content)


def test_markdown_images_belong_to_their_sections(load):
    text = f"""# Shop
![](../art/my%20mock.png?raw=true "Title")
## Cart
See ![the cart][cart], but not `![](no.png)`.
## Till
<p><img width=9
 src="/art/till.png"></p>

```
![](no.png)
```
## Logo
![]({embedded("yellow")})

[cart]: <cart.png>
"""
    images = {
        "art/my mock.png": png("red"),
        "docs/cart.png": png("lime"),
        "art/till.png": png("blue"),
    }
    spec, told = load({"docs/SPEC.md": text, **images}, "docs")
    assert colours(spec.images(spec.sections)) == [
        ("shop", "red"),
        ("cart", "lime"),
        ("till", "blue"),
        ("logo", "yellow"),
    ]
    assert spec.images(["shop"])[0][1].name == "art/my mock.png"
    assert "base64,...)" in spec.read("logo")
    assert not told


def test_a_builder_also_gets_the_images_above_its_sections_and_those_that_nobody_covers(load):
    text = "# A\nAll.\n![](r.png)\n## B\nOne.\n## C\nTwo.\n![](l.png)\n"
    images = {"r.png": png("red"), "l.png": png("lime"), "mock.png": png("blue")}
    spec, _ = load({"SPEC.md": text, **images}, "SPEC.md", "mock.png")
    assert colours(spec.images_around(["b"])) == [("a", "red"), ("mock", "blue")]


def test_a_web_pages_images_belong_to_their_sections(load):
    page = '<nav><img src=no.png></nav><h1>A</h1><img src="a.png"><h2>B</h2>'
    page += f'<p>Like <img src="{embedded("blue")}">'
    spec, told = load({"spec.html": page, "a.png": png("red")})
    assert colours(spec.images(spec.sections)) == [("a", "red"), ("b", "blue")] and not told


def test_a_web_pages_last_figure_is_part_of_its_main_text(load):
    text = "<p>The page lists each plan, with its price, in the order that the mock-up shows.</p>"
    page = f'<body><h1>A</h1>{text * 5}<figure><img alt="Mock-up" src="a.png"></figure></body>'
    spec, _ = load({"spec.html": page, "a.png": png("red")})
    assert colours(spec.images(spec.sections)) == [("a", "red")]


def test_a_word_files_pictures_are_read(load):
    schemas = "http://schemas.openxmlformats.org"
    picture = '<w:pict><imagedata xmlns="urn:schemas-microsoft-com:vml" r:id="a"/></w:pict>'
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(
            "word/document.xml",
            f'<w:document xmlns:w="{schemas}/wordprocessingml/2006/main" '
            f'xmlns:r="{schemas}/officeDocument/2006/relationships"><w:body>'
            f"<w:p><w:r><w:t>Like this.</w:t>{picture}</w:r></w:p></w:body></w:document>",
        )
        archive.writestr(
            "word/_rels/document.xml.rels",
            f'<Relationships xmlns="{schemas}/package/2006/relationships">'
            '<Relationship Id="a" Type="image" Target="a.png"/></Relationships>',
        )
        archive.writestr("word/a.png", png("red"))
    spec, _ = load({"spec.docx": file.getvalue()})
    assert colours(spec.images(spec.sections)) == [("spec", "red")]


@pytest.mark.parametrize("rotation", [0, 270])
def test_a_pdfs_pictures_belong_to_the_headings_above_them(load, rotation):
    document = pdfium.PdfDocument(
        pdf(
            [["First", *["Text."] * 12, "Second", "More."]],
            [("First", 0, False), ("Second", 0, False)],
        )
    )
    page = document[0]
    text = page.get_textpage()
    for colour, heading in ("red", "First"), ("blue", "Second"):
        picture = pdfium.PdfImage.new(document)
        picture.set_bitmap(pdfium.PdfBitmap.from_pil(Pillow.new("RGB", (64, 48), colour)))
        below = text.get_charbox(text.get_text_range().index(heading))[1] - 70
        picture.set_matrix(pdfium.PdfMatrix().scale(64, 48).translate(200, below))
        page.insert_obj(picture)
    page.gen_content()
    page.set_rotation(rotation)
    document.save(file := io.BytesIO())
    spec, _ = load({"spec.pdf": file.getvalue()})
    assert colours(spec.images(spec.sections)) == [("first", "red"), ("second", "blue")]


def test_the_user_hears_of_each_image_that_is_left_out(load, tmp_path):
    (tmp_path / "private.png").write_bytes(png("red"))
    text = (
        "# A\nText. ![](https://example.invalid/a.png) ![](gone.png) ![](../private.png) ![](a.svg)"
    )
    spec, told = load({"SPEC.md": text, "a.svg": "<svg/>"})
    assert not spec.images(spec.sections)
    causes = [
        "a.png: remote images are not fetched",
        "gone.png: there is no",
        "private.png: it is outside",
        "a.svg: it is damaged, or in an unusual format",
    ]
    assert all(cause in line for cause, line in zip(causes, told, strict=True))


def test_a_new_mock_up_changes_its_section(load):
    old, same, new = (
        load({"SPEC.md": "# A\nLike ![](a.png).", "a.png": png(colour)})[0].sections["a"]
        for colour in ("red", "red", "blue")
    )
    assert sections_differ(old, new) and not sections_differ(old, same)
    assert section_diff(old, new) == "Its images have changed."
