"""A web page's menus are left out, and none of its own text."""

import pytest

from coase.spec.web_pages import convert_page

PROSE = "A pen holds up to forty sheep, and refuses more until one of them has left again. " * 3
PAGE = f"""<!doctype html><title>Pens</title>
<div class="menu"><ul><li><a href="/">Home</a><li><a href="/about">About</a></ul></div>
<div class="content"><h1>Pens</h1>
<p><a href="grammar.html">grammar:</a> <button onclick="toggle()">show</button></p>
<p>{PROSE}</p>
<ul><li><a href="a.html">RFC 3339</a><li><a href="b.html">RFC 4180</a></ul>
<p>Press <button>Save</button></p>
<h2>Gates</h2><p>Gates too. {PROSE}</p></div>
<div class="footer"><a href="/legal">Legal</a> | <a href="/jobs">Jobs</a></div>
"""


def test_menus_toggles_and_footers_go_and_all_between_them_stays():
    page = convert_page(PAGE)
    kept = "|".join(line[:10] for line in page.lines if line)
    assert kept == "# Pens|A pen hold|- RFC 3339|- RFC 4180|Press Save|## Gates|Gates too."
    assert page.origins[0] == 3


@pytest.mark.parametrize("footer", ["<footer>{}</footer>", "<div><p>Pens Inc.</p>{}</div>"])
def test_a_list_of_links_that_ends_the_text_is_not_taken_for_the_footer(footer):
    links = '<ul><li><a href="a.html">{}</a><li><a href="b.html">{}</a></ul>'
    page = convert_page(
        f"<html><body><div><h1>Pens</h1><p>{PROSE}</p><p>{PROSE} Dates follow:</p>"
        f"{links.format('RFC 3339', 'RFC 2822')}</div>"
        f"{footer.format(links.format('Legal', 'Jobs'))}</body></html>"
    )
    assert [line for line in page.lines if line.startswith("-")] == ["- RFC 3339", "- RFC 2822"]


def test_a_list_of_contents_goes_but_no_other_link_to_a_heading():
    link = '<a href="#gates">Gates</a>'
    page = convert_page(
        f"<h1>Pens</h1><ul><li>{link}</ul><p>See {link}.</p><h2>{link}</h2>"
        f"<p>{PROSE} It needs:</p><ol><li>{link}</ol><p>Gates too. {PROSE}</p>"
    )
    kept = "|".join(line[:10] for line in page.lines if line)
    assert kept == "# Pens|See Gates.|## Gates|A pen hold|1. Gates|Gates too."


def test_a_short_page_keeps_everything():
    page = convert_page("<ul><li>One<li>Two</ul><h1>Title</h1><p>See <a href=a>this</a>")
    assert page.text == "- One\n- Two\n\n# Title\n\nSee this\n"
