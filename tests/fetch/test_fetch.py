import gzip
import itertools
import re
import time

import pytest
from support.model import call

from dsh_ask import ask
from dsh_ask.net.connection import DownloadLimits

PDF = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/Contents 4 0 R
/Resources<</Font<</F<</Subtype/Type1/BaseFont/Courier>>>>>>>>endobj
4 0 obj<</Length 26>>stream
BT /F 9 Tf (Torque) Tj ET
endstream endobj
trailer<</Root 1 0 R>>
startxref
0
%%EOF"""


def test_each_kind_of_content(fetch, site):
    pages = {
        "# Title\n\n```\na < b\n```": site.serve("/page", "<nav>Menu</nav><h1>Title</h1><pre>a &lt; b</pre>"),
        "a  <b>\n": site.serve("/text", "a  <b>\n", "text/plain"),
        '{"a": "<b>"}': site.serve("/mislabelled", '{"a": "<b>"}'),
        "[Page 1]\nTorque": site.serve("/pdf", PDF, "application/octet-stream"),
        "packed": site.serve("/gzip", gzip.compress(b"packed"), "text/plain", content_encoding="gzip"),
        "朱镕基": site.serve("/gbk", "<meta charset=gb2312>朱镕基".encode("gbk")),
        "“café”": site.serve("/latin", "“café”".encode("cp1252"), "text/plain; charset=ISO-8859-1"),
        "wide": site.serve("/utf16", "wide".encode("utf-16"), "text/plain"),
        "(No text. The page may need JavaScript.)": site.serve("/app", "<script>run()</script>"),
    }
    assert fetch(*pages.values()) == list(pages)
    assert fetch.asked == []


def test_what_cannot_be_read_says_why(fetch, site):
    loop = site.serve("/loop", status=302, location="/loop")
    reasons = {
        f"http://{site.host}/gone": "HTTP 404 .*\nNothing here",
        site.serve("/zip", b"PK\3\4" + bytes(range(256)), "application/zip"): "not text.*application/zip",
        site.serve("/pdf", b"%PDF-1.7 and no more", "application/pdf"): "damaged",
        site.serve("/file", status=302, location="file:///etc/hostname"): "redirects to file.*Only http",
        loop: "5 redirects",
        "file:///etc/hostname": "Only http",
        f"http://me:word@{site.host}/": "password",
        "http://[broken/": "Not a valid URL",
        "https://nowhere.invalid/": "Cannot find the host",
    }
    for result, reason in zip(fetch(*reasons), reasons.values(), strict=True):
        assert re.search(reason, result)


def test_size_and_time_are_bounded(fetch, site, monkeypatch):
    monkeypatch.setattr("dsh_ask.plugins.web.fetch._LIMITS", DownloadLimits(size=1 << 20, seconds=2))
    *large, slow = fetch(
        site.serve("/endless", itertools.repeat(b"x" * 65_536)),
        site.serve("/bomb", gzip.compress(b"x" * 20_000_000), content_encoding="gzip"),
        site.serve("/declared", content_length=str(1 << 40)),
        site.serve("/drip", (time.sleep(0.05) or b"x" for _ in itertools.count())),
    )
    assert all("larger than 1 MiB" in result for result in large)
    assert "more than 2 s" in slow


@pytest.mark.parametrize("html", ["<i>" * 300_000, "<div>" * 20_000 + "deep"], ids=["large", "deep"])
def test_a_tangled_page_is_refused(fetch, site, html):
    assert fetch(site.serve("/", html)) == ["The page is too large or too tangled to read."]


@pytest.mark.parametrize("separator", ["\n", " "], ids=["lines", "one line"])
def test_a_long_page_continues_through_recall(inside, model, site, separator):
    text = separator.join(f"item {number}" for number in range(5000))
    url = site.serve("/", text, "text/plain")

    def read_on(request):
        handle, lines = re.search(r"recall (\w+) with lines=(\S+)]", request.results[0]).groups()
        return call("recall", handle=handle, lines=lines)

    model.script(call("web_fetch", url=url), read_on)
    ask(url)
    first, rest = model.requests[-1].results
    assert first.rpartition("\n")[0] + separator.strip(" ") + rest == text


def test_a_proxy_is_used_and_may_know_names_that_we_do_not(fetch, site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://{site.host}")
    site.serve("http://docs.invalid/a", "by proxy", "text/plain")
    assert fetch("http://docs.invalid/a") == ["by proxy"]


def test_a_long_page_starts_where_the_fragment_leads(fetch, site):
    url = site.serve("/long", f"<h1 id=top>Top</h1>{'<p>Filler.' * 4000}<h2><a name='ü'></a>Wanted</h2>Text")
    far, near = fetch(f"{url}#%C3%BC", f"{url}#top")
    assert far.startswith("(From #ü on.")
    assert far.endswith("\n## Wanted\n\nText")
    assert near.startswith("# Top\n\nFiller.")
