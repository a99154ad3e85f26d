"""The pages in a real browser: the explorer, Back, links, a phone, and print. All data are synthetic."""

import re
import shutil
from itertools import combinations

import numpy as np
import pytest

import rsajax
from tests.definitions import assert_close
from tests.study.shapes import language, study_of
from tests.study.test_report import studied

playwright, pdfium = pytest.importorskip("playwright.sync_api"), pytest.importorskip("pypdfium2")
pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the path"),
    pytest.mark.full,
]
ROWS = "rows => rows.map(row => [row.cells[1].textContent, [+row.dataset.score, +row.dataset.above]])"
LONG = "facebook/wav2vec2-base-960h:untrained-0"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"]) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        yield page
    assert errors == []


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    blurs = {"a": [0.3, 0.2], "b": 0.5, LONG: [2, 3]}
    languages = {
        "English": language(9, blurs),
        "French": language(7, blurs, 1),
        "Maori": language(5, blurs, 2),
    }
    keys = {"gap": ["a", "b"], "analyses": ["composition", "layers", "count_by_rank", "identification"]}
    return study_of(languages, tmp_path_factory.mktemp("study"), **keys)


def scores_on(page):
    return dict(page.locator("#explorer-scores tr").evaluate_all(ROWS))


def state_of(page):
    menus = [menu.input_value() for menu in page.locator("#explorer-body select").all()]
    ticks = [box.is_checked() for box in page.locator("#explorer-labels input").all()]
    return menus, ticks, page.inner_text("#explorer-gap"), scores_on(page)


@pytest.mark.parametrize("standardize", ["subset", "inventory", "none"])
def test_the_explorer_gives_the_engines_scores_above_chance(page, tmp_path, standardize, quick_figures):
    measures = {"cka": rsajax.CKA(), "cka:debiased=true": rsajax.CKA(debiased=True), "rsa": rsajax.RSA()}
    measures |= {
        f"rsa:statistic={name}": rsajax.RSA(statistic=name) for name in ("tau-a", "pearson", "cosine")
    }
    measures["procrustes"] = rsajax.Procrustes()
    if standardize == "none":  # a standardised grid has no first principal component
        measures["procrustes:rank=1"] = rsajax.Procrustes(rank=1)
    done, names, grid, stacks = studied(tmp_path, measures=list(measures), standardize=standardize)
    layers = done.tables["scores"].set_index("system")["layer"].astype(int)
    systems = {name: stack[layers[name]][np.argsort(names)] for name, stack in stacks.items()}
    protocol = rsajax.Protocol(standardize_reference=None if standardize == "none" else standardize)
    inventories = {"six": [0, 2, 3, 5, 7, 8], "four": [0, 2, 3, 8]}
    swept = rsajax.sweep(
        systems, grid[np.argsort(names)], measures=measures, inventories=inventories, protocol=protocol
    )
    expected = swept.scores().set_index(["inventory", "measure", "system"]).sort_index()
    page.goto(done.report.as_uri())
    assert page.locator("#explorer-labels label").all_inner_texts() == sorted(names)
    for inventory, rows in ({"full": range(9)} | inventories).items():
        for k, box in enumerate(page.locator("#explorer-labels input").all()):
            box.set_checked(k in rows)
        for number, name in enumerate(measures):
            page.select_option("#explorer-measure", index=number)
            found = scores_on(page)
            wanted = expected.loc[inventory, name].loc[list(found), ["mean", "above_chance"]]
            assert_close(list(found.values()), wanted, 1e-6)
            assert np.all(np.diff(wanted["above_chance"]) < 1e-6)


def test_the_explorer_has_the_reports_gaps_and_shares(page, done):
    page.goto(done.report.as_uri())
    for name, title in {"rsa": "RSA", "cka": "CKA", "procrustes": "Procrustes"}.items():
        page.select_option("#explorer-measure", title)
        stated = done.tables["measure_gaps"].set_index("measure")["values"][name]
        assert f"English: {float(page.get_attribute('#explorer-gap', 'data-gap')):.3f}" in stated
    page.goto(done.report.as_uri() + "?group=French&without=c0&without=c1")
    share = done.tables["orders"].query("language == 'French'")["first_leads"].iloc[0]
    count = len(list(combinations(range(7), 5)))
    assert f"Among all {count} subsets of 5, a leads in {share:.0%}" in page.inner_text("#explorer-gap")


def test_back_and_a_link_restore_all_that_was_chosen(page, done):
    page.goto(done.report.as_uri())
    first = state_of(page)
    for menu, option in {"group": "French", "measure": "CKA", "second": LONG}.items():
        page.select_option(f"#explorer-{menu}", option)
    page.get_by_role("checkbox", name="c2").uncheck()
    chosen, address = state_of(page), page.url
    assert chosen[:2] == (["French", "CKA", "a", LONG], [True, True, False, True, True, True, True])
    page.goto("about:blank")
    page.go_back()
    assert state_of(page) == chosen
    page.click("nav >> text=Methods")
    page.select_option("#explorer-group", "Maori")
    page.go_back()
    assert state_of(page) == chosen
    page.goto(done.report.as_uri() + "?group=Klingon&first=x")
    assert state_of(page) == first
    page.goto(address)
    assert state_of(page) == chosen


def test_none_all_and_a_reversal(page, done):
    page.goto(done.report.as_uri())
    first, gap = state_of(page), float(page.get_attribute("#explorer-gap", "data-gap"))
    page.click("#explorer-none")
    assert state_of(page)[1:] == ([False] * 9, "Tick at least three categories.", {})
    page.click("#explorer-reversal")
    assert page.inner_text("#explorer-gap").startswith("The order reverses.")
    assert gap * float(page.get_attribute("#explorer-gap", "data-gap")) < 0
    page.click("#explorer-all")
    assert state_of(page) == first


def test_a_link_opens_its_table_and_the_methods_are_copied(page, done):
    page.goto(done.report.as_uri())
    page.click("#table-effects summary")  # which closes it
    assert not page.is_visible("#table-effects table")
    page.click("#claims a[href='#table-effects']")
    page.wait_for_selector("#table-effects table")
    page.click("text=Copy the methods")
    page.wait_for_selector("text=Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("Data. We compared 5 to 9 categories")
    assert "(Kriegeskorte et al. 2008)." in copied


def test_a_phone_shows_the_verdicts_and_enlarges_a_figure(page, done):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(done.report.as_uri())
    boxes = [cell.bounding_box() for cell in page.locator("[data-heading=verdict]").all()]
    assert len(boxes) == 6
    assert all(0 <= box["x"] < box["x"] + box["width"] <= 390 for box in boxes)
    image = page.locator("#figure-displacements img")
    assert image.bounding_box()["width"] < 390
    image.click()
    assert image.bounding_box()["width"] > 900
    assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize("kind", ["study", "evaluation"])
@pytest.mark.parametrize("scripts", [True, False])
def test_every_cell_of_every_table_is_printed(browser, done, kind, scripts, tmp_path, rng):
    path = done.report
    if kind == "evaluation":
        truth = rng.normal(size=(16, 3))
        models = {f"{LONG}{k}": truth[:, : k + 1] for k in range(3)}
        path = rsajax.evaluate(models, truth + rng.normal(size=(4, 16, 3)), strata=list("xy" * 8)).report(
            tmp_path
        )
    with browser.new_context(offline=True, java_script_enabled=scripts) as context:
        (page := context.new_page()).goto(path.as_uri())
        assert page.locator(".listing:not([open])").count() > 0
        rows = page.locator(".listing tr").all_text_contents()
        sheets = pdfium.PdfDocument(page.pdf(format="A4", margin=dict.fromkeys(["left", "right"], "1cm")))
    printed = re.sub(r"\s", "", "".join(sheet.get_textpage().get_text_bounded() for sheet in sheets))
    letters = (re.sub(r"[\s-]", "", text) for text in rows)
    assert [row for row in letters if row not in re.sub("[-\x02\ufffe]", "", printed)] == []
