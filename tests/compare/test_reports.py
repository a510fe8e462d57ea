"""Reports as their readers see them: Markdown through a GFM parser, and HTML in Chromium."""

import html
import itertools
import re
import shutil
from pathlib import Path

import attrs
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from support import follow, require, spmi, spmi_json

from spmi.compare.model import FORMAT_VERSION, Report
from spmi.report import html as html_report
from spmi.report import markdown
from spmi.support import records

NAME = "a<b>|`c` ``` *d* </script><img src=x onerror=alert(1)> &amp; [e](f) $g$"


@pytest.fixture(scope="module")
def reports(once, workload):
    def build(folder):
        output = folder / "x|`y`<z>.mch"
        words = [
            "--disable_r2r",
            "-output_mch_path",
            output,
            "--",
            "dotnet",
            workload,
            "names",
            NAME,
        ]
        spmi("collect", "-collection_type", "run", *words)
        flags = ["-diff_jit_option", "JitNoInline=1", "-top", 1000, "--show_values"]
        spmi("asmdiffs", "-mch_files", output, *flags, "-output_dir", folder / "all")
        spmi(
            "asmdiffs",
            "-mch_files",
            output,
            *flags,
            "-output_dir",
            folder / "one",
            "-method",
            "*a<b>*",
        )

    return once("reports", build)


@pytest.fixture(scope="module")
def report(reports):
    text = (reports / "all" / "diff_summary.json").read_text()
    return records.from_json(Report, text, FORMAT_VERSION, "", "")


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium is not installed")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def page(browser, reports):
    opened, trouble = browser.new_page(), []
    opened.on("pageerror", lambda error: trouble.append(error))
    opened.on("dialog", lambda dialog: trouble.append(dialog))
    opened.on("request", lambda request: request.url.startswith("file:") or trouble.append(request))
    opened.goto((reports / "all" / "diff_summary.html").as_uri())
    yield opened
    assert trouble == []


def test_markdown_has_upstreams_sections(reports):
    text = (reports / "all" / "diff_summary.md").read_text()
    for section in ("Overall (", "MinOpts (", "FullOpts (", "Example diffs", "Details"):
        assert f"<summary>{section}" in text


def test_markdown_names_its_inputs(reports, report):
    text = (reports / "all" / "diff_summary.md").read_text()
    assert report.base.sha256[:12] in text
    assert report.collections[0].sources[0].sha256[:12] in text
    assert text.startswith("- Base: .NET 10.0.12\n- Diff: .NET 10.0.12 with JitNoInline=1\n")
    assert "spmi asmdiffs -mch_files 'x|`y`<z>.mch' -base_jit_path libclrjit.so " in text
    assert str(reports) not in text


def test_short_markdown_has_no_examples(reports):
    assert "Example diffs" not in (reports / "all" / "diff_short_summary.md").read_text()


def test_names_stay_text_in_markdown(reports):
    rendered = (
        MarkdownIt("commonmark")
        .enable("table")
        .render((reports / "one" / "diff_summary.md").read_text())
    )
    assert any(NAME in html.unescape(code) for code in re.findall("<code>(.*?)</code>", rendered))
    assert ">x|`y`&lt;z&gt;</td>" in rendered
    assert not re.search("<(img|b|z|em|a |/script)", rendered)


def test_names_stay_text_in_the_terminal_and_json(reports):
    arguments = ["-mch_files", next(reports.glob("*.mch")), "-method", "*a<b>*"]
    assert NAME in spmi_json("disasm", *arguments)["listings"][0]["name"]
    assert NAME in spmi("disasm", *arguments).stdout


@pytest.mark.parametrize("copies", [10, 400])
def test_markdown_fits_in_a_comment(report, copies):
    text = markdown.render(attrs.evolve(report, collections=[report.collections[0]] * copies))
    assert 30_000 < len(text.encode()) <= 65_536
    assert text.count("<details>") == text.count("</details>")
    assert "missed" in text.splitlines()[4]


def test_the_page_shows_the_verdict(page, report):
    totals = report.totals()
    assert f"{totals.diffs:,} diffs" in page.inner_text("h1")
    assert f"{totals.missed:,} missed" in page.inner_text("#coverage")


def test_the_chart_counts_every_diff(page, report):
    bars = page.locator("#chart rect + text").all_text_contents()
    assert sum(int(bar.replace(",", "") or 0) for bar in bars) == report.totals().diffs


def test_the_table_sorts(page, report):
    sizes = [method.base_bytes for method in report.collections[0].methods]
    for expected in (max(sizes), min(sizes)):
        page.click("#titles >> text=Base")
        assert page.inner_text("#rows tr:first-child td:nth-child(3)") == f"{expected:,}"


def test_search_finds_a_name_as_text_and_opens_its_listings(page):
    page.fill("#search", "ONERROR")
    assert page.locator("#rows > tr").count() == 1
    assert NAME in page.text_content("#rows .name")
    page.click("#rows .name button")
    page.wait_for_selector(".listing")
    assert "Twins:Left" in "".join(page.locator(".listing .added").all_text_contents())
    assert "Twins:Left" not in "".join(page.locator(".listing .removed").all_text_contents())
    assert page.locator("img").count() == 0


def test_the_page_says_at_the_top_what_it_compared_and_what_its_words_mean(page, report):
    parts = ("#subject", "#outcome", "#causes", "#methods", "#compared")
    tops = [page.locator(part).bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)
    assert "with JitNoInline=1" in page.inner_text("#subject")
    assert report.command in page.inner_text("#compared")
    totals = report.totals()
    met = [word for word in ("approximate", "missed", "unsure") if getattr(totals, word)]
    assert page.locator("#terms dt").all_text_contents() == met != []


def test_the_keyboard_filters_and_opens_a_method_whose_commands_run(page, report):
    page.focus("#search")
    page.keyboard.press("Tab")
    page.keyboard.type("Workload")
    assert set(page.locator("#rows .assembly").all_text_contents()) == {"Workload"}
    while not page.evaluate("document.activeElement.matches('#rows button')"):
        page.keyboard.press("Tab")
    name = page.evaluate("document.activeElement.textContent")
    page.keyboard.press("Enter")
    method = next(method for method in report.changes if method.name == name)
    assert page.url.endswith(f"/{method.context}")
    commands = page.inner_text(".commands").splitlines()
    for command, size in zip(commands, (method.base_bytes, method.diff_bytes), strict=True):
        assert f"; Total bytes of code {size}\n" in follow([command])["listings"][0]["listing"]
    page.wait_for_selector(".listing mark", state="attached")


def test_search_takes_a_csharp_name_an_assembly_or_a_number(page, report):
    wanted = next(each for each in report.changes if "List`1[" in each.name.partition(":")[0])
    member = re.search(r":([\w.]+)", wanted.name)[1]
    for words in (f"List<T>.{member}", f"{wanted.assembly} {member}", f"#{wanted.context}"):
        page.fill("#search", words)
        assert wanted.name in page.locator("#rows .name button").all_text_contents()
        assert page.locator("#rows > tr").count() < 30


def test_the_filter_for_regressions_keeps_open_listings_open(page, report):
    page.check("#regressions")
    larger = sum(change.delta > 0 for change in report.changes)
    assert page.inner_text("#shown").startswith(f"{larger:,} of ")
    page.click("#rows .name button")
    page.wait_for_selector(".listing")
    page.fill("#search", "no such method")
    page.fill("#search", "")
    assert page.locator(".listing").count() == 1


def test_3200_listings_fit_in_10_megabytes_and_the_last_one_opens(browser, report):
    (collection,) = report.collections
    listed = itertools.cycle(change for change in collection.methods if change.base_listing)
    methods = [attrs.evolve(next(listed), context=number) for number in range(3200)]
    collections = [attrs.evolve(collection, name="big", methods=methods)]
    text = html_report.render(attrs.evolve(report, collections=collections))
    assert Path("big.html").write_bytes(text.encode()) < 10_000_000
    page = browser.new_page()
    page.goto(Path("big.html").absolute().as_uri() + "#big/3199")
    page.wait_for_selector(".listing .added, .listing .removed")


def test_20000_changes_are_paged_grouped_and_linked(browser, report):
    (collection,) = report.collections
    usual = attrs.evolve(collection.methods[0], base_listing=None, diff_listing=None)
    methods = [
        attrs.evolve(usual, context=n, name=f"C:M{n}()", assembly=f"A{n % 4}")
        for n in range(20_000)
    ]
    collections = [attrs.evolve(collection, name="big", methods=methods)]
    Path("big.html").write_text(html_report.render(attrs.evolve(report, collections=collections)))
    page = browser.new_page()
    page.goto(Path("big.html").absolute().as_uri() + "#big/19999")
    assert page.evaluate("document.activeElement.textContent") == "C:M19999()"
    assert page.locator(".commands").count() == 1
    assert page.locator("#rows > tr").count() < 200
    page.select_option("#group", "assembly")
    headings = page.locator("#rows .group").all_text_contents()
    assert [heading.partition(" changed")[0] for heading in headings] == [
        f"A{n}: 5,000" for n in range(4)
    ]
