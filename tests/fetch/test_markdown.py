import html
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dsh_ask.plugins.web.markdown import to_markdown

CODE = "if a:\n\n\n\tb(*c)  "


@pytest.mark.parametrize(
    "written",
    [
        "<ul><li><blockquote><pre>\r\nif a:\r\n\r\n\r\n\t<b>b</b>(*c)  \r\n</pre></blockquote></ul>",
        "<pre><span class=token-line>if a:<br></span><br><br>\tb(*c)  <button>Copy</button></pre>",
        "<pre><div><div>if a:</div></div><div>\n</div><div></div><div>\tb(*c)  </div></pre>",
        "<pre><span class=line>if a:</span>\n\n\n<span class=line><i class=ln>4</i>\tb(*c)  </span></pre>",
        f"<table><tr><td class=linenos><pre>1\n2</pre><td><pre>{CODE}</pre></table>",
        "<pre><summary>Show</summary><code>if a:\n\n\n\tb(*c)  </code></pre>",
        "<pre><a href=#1>1</a>if a:\n<a href=#2>2</a>\n\n<a href=#L4>4</a>\tb(*c)  </pre>",
        '<pre><span class="k">if</span> a:<div>\n\n\tb(<span class="ln">4</span>*c)  </div></pre>',
        f"<div hidden><a href=x><pre>{CODE}</pre></a></div>",
    ],
)
def test_code_is_exact_however_it_is_dressed(written):
    assert re.findall(r"(?ms)^```\n(.*?)\n```$", to_markdown(written)) == [CODE]


@given(st.text("ab `~<&*\t\n|", min_size=1).map(lambda text: f"x{text}x"))
def test_any_code_comes_back_out_of_the_markdown(code):
    page = f'<ol><li>Run<pre><code class="language-sh">{html.escape(code)}</code></pre>then</li></ol>'
    fences = [token for token in MarkdownIt().parse(to_markdown(page)) if token.type == "fence"]
    assert [(each.info, each.content) for each in fences] == [("sh", f"{code}\n")]


def test_a_table_that_spans_too_much_keeps_only_its_text():
    assert to_markdown("<table>" + "<tr><td rowspan=999 colspan=999>x" * 3).split() == ["x"] * 3


def test_a_table_keeps_its_columns():
    page = """<table><tr><th>Kind<th>Form<tr><td rowspan=3>or<td><code>a|b</code>
        <tr><td>2<sup>8</sup><tr><td><p>c<p>d"""
    assert [" ".join(row.split()) for row in to_markdown(page).splitlines()] == [
        "| Kind | Form |",
        "| --- | --- |",
        r"| or | `a\|b` |",
        "| or | 2^8 |",
        "| or | c d |",
    ]


def test_only_the_content_is_kept():
    page = """<title>Guide</title><base href="/v2/"><nav>Menu</nav><div>Cookies</div><main><nav>Up</nav>
        <h2>Set_up<a href="#s">¶</a></h2><aside>Mind the <a href="gap" title="Gap">gap</a>
        and <a href="#x">this</a>.</aside><img src="data:x" alt="Plan"></main><footer>Legal</footer>"""
    assert to_markdown(page) == "# Guide\n\n## Set_up\n\nMind the [gap](/v2/gap) and this.[image: Plan]"


def test_a_page_that_is_all_navigation_keeps_it():
    assert to_markdown('<main></main><nav><a href="a">Chapter</a></nav>') == "[Chapter](a)"


_PIECES = """<table> <tr> <td rowspan=2> </table> <pre> </pre> <li> <ol start=x> <a href=//[> <base href=/>
    <nav> <main> <h1> &#0; x <br> <summary> <button role=tab> <svg> <i class=ln>"""


@given(st.lists(st.sampled_from(re.findall(r"<[^>]*>|\S+", _PIECES))).map("".join))
def test_any_tag_soup_converts(page):
    assert "\0" not in to_markdown(page)


def test_the_projects_own_docs_survive_the_round_trip():
    parser = MarkdownIt().enable("table")

    def code_and_cells(markdown):
        tokens = parser.parse(markdown)
        return [each.content for each in tokens if each.type == "fence"], sum(
            each.type == "td_open" for each in tokens
        )

    for path in (Path(__file__).parents[2] / "docs").glob("*.md"):
        source = path.read_text("utf-8")
        assert code_and_cells(to_markdown(parser.render(source))) == code_and_cells(source), path


def test_two_listings_in_one_block_do_not_run_together():
    assert (
        to_markdown("<pre><code>require()</code><code>import</code></pre>") == "```\nrequire()\nimport\n```"
    )


def test_a_sample_in_two_languages_is_two_blocks():
    page = '<pre><code class="language-js cjs">a()</code><code class="language-js mjs">b()</code></pre>'
    assert to_markdown(page) == "```js\na()\n```\n\n```js\nb()\n```"


def test_links_within_the_page_are_only_their_text():
    page = ' <p><a href="a.html#x">here</a> <a href="b.html#x">there</a>'
    assert to_markdown(page, "http://host/a.html") == "here [there](b.html#x)"
