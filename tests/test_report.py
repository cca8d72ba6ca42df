import os
import shutil

import numpy as np
import pandas as pd
import pytest
from every_kind import LABELS, NAMES, OUTPUTS, case
from helpers import fitted
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import sepfit
from sepfit.report import page as report_page

pytestmark = pytest.mark.filterwarnings("ignore::sepfit.ExtrapolationWarning")
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="module")
def model():
    inputs = dict(zip(NAMES, [(1, 2), (0, 1), (0, 1), sepfit.Categorical(LABELS)], strict=True))

    def outputs(**columns):
        a, b, c, label = columns.values()
        return pd.DataFrame(dict(zip(OUTPUTS[:2], [a**2 * b + (label == 6061), np.sin(997 * c)], strict=True)))

    return fitted(outputs, inputs, 60).surrogate_


@pytest.fixture(scope="module")
def browser():
    # CI sets this, so that the tests cannot be skipped there.
    if not os.environ.get("SEPFIT_REQUIRE_BROWSER"):
        pytest.importorskip("playwright", reason="no Playwright: the report was not opened in a browser")
        if BROWSER is None:
            pytest.skip("no Chromium: the report was not opened in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=BROWSER, args=["--disable-background-networking", "--disable-component-update"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Open a model's report. The page must log nothing, and ask for nothing but itself."""
    page, events, path = browser.new_page(viewport={"width": 390, "height": 800}), [], tmp_path / "report.html"
    for kind in ("console", "pageerror", "request"):
        page.on(kind, lambda event: events.append(getattr(event, "url", event)))

    def open_report(surrogate):
        sepfit.write_report(surrogate, path, title="<b>R&D</b>")
        page.goto(path.as_uri())
        page.wait_for_selector("#slices svg")
        return page

    yield open_report
    assert events == [path.as_uri()]
    page.close()


def shown(page):
    return [float(text) for text in page.locator("#predictions output").all_inner_texts()]


def exact(page):
    return page.eval_on_selector_all("#predictions output", "nodes => nodes.map(node => Number(node.dataset.value))")


def enter(page, row):
    for control, value in zip(page.locator("#controls input[type=number], #controls select").all(), row, strict=True):
        is_menu = control.evaluate("node => node.tagName") == "SELECT"
        control.select_option(str(int(value))) if is_menu else control.fill(repr(float(value)))


def test_moving_a_slider_shows_the_prediction(show, model):
    page = show(model)
    before = shown(page)
    page.locator("input[type=range]").first.fill("1.9")
    page.locator("#controls select").select_option(label="6061")
    assert shown(page) != before
    assert_allclose(shown(page), model([1.9, 0.5, 0.5, 6061]), rtol=1e-5)
    assert page.locator("h1").inner_text() == "<b>R&D</b>"
    assert page.locator("#controls span").all_inner_texts() == list(NAMES)
    assert page.locator("#verdicts tbody th").all_inner_texts() == list(OUTPUTS[:2])
    assert page.locator(".badge").all_inner_texts() == ["excellent", "useless"]
    assert page.locator("#parity circle").count() == 60
    page.locator("#output").select_option("1")
    assert "lambda" in page.locator("#parity figcaption").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("name", ["bases", "field", "kernel", "constant"])
def test_the_page_evaluates_every_kind_of_model(show, name):
    surrogate, rows, table = case(name)
    page, values = show(surrogate), surrogate(table).reshape(len(rows), -1)
    if name == "field":
        values = np.column_stack([values.min(axis=1), values.mean(axis=1), values.max(axis=1)])
    for row in (0, 1, 37, 38, 39):
        enter(page, rows[row])
        assert_allclose(exact(page), values[row], rtol=0, atol=1e-9 * values.std(axis=0).min())
    assert page.locator("#outside").is_visible() == surrogate.space.outside(rows[39:]).any()


def test_inputs_that_all_move_together_get_a_reason_in_place_of_indices(show, rng):
    x = rng.random((30, 1)) * [1, 2]
    page = show(sepfit.SparsePGD(1, max_modes=1).fit(x, x[:, 0]))
    assert "all depend on each other" in page.locator("#sobol").inner_text()


def test_a_large_model_is_embedded_with_fewer_digits(show, monkeypatch):
    monkeypatch.setattr(report_page, "_LARGE", 0)
    surrogate, rows, table = case("kernel")
    enter(page := show(surrogate), rows[0])
    assert 1e-14 < abs(exact(page)[0] - surrogate(table)[0]) < 1e-6 * surrogate(table)[:30].std()


def test_plots_draw_the_results_into_given_axes(model):
    axes, name = Figure().subplots(1, 5), OUTPUTS[0]
    plots = (
        sepfit.plot_parity,
        sepfit.plot_residuals,
        sepfit.plot_sobol,
        sepfit.plot_interactions,
        sepfit.plot_main_effects,
    )
    for plot, ax in zip(plots, axes, strict=True):
        assert plot(model, name, ax=ax) is ax
    axes[0].figure.draw_without_rendering()
    assert np.sqrt(np.mean(axes[1].lines[-1].get_ydata() ** 2)) == pytest.approx(model.validation[0].rmse)
    assert axes[2].patches[4].get_width() == sepfit.sobol(model, name).total.max()
    assert_allclose(axes[4].lines[0].get_ydata(), 7 / 3 * np.linspace(-0.5, 0.5, 21), atol=1e-3)


def test_notebook_displays_escape_names(model):
    for html in (model._repr_html_(), sepfit.optimize(model, 0)._repr_html_(), sepfit.sobol(model)._repr_html_()):
        assert "&lt;/script&gt;" in html
        assert "</script>" not in html
