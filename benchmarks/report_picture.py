"""Make docs/figures/report.png: parts of the example's report, as Chromium shows them."""

import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from playwright.sync_api import sync_playwright

import sepfit

# Leaves the verdict, the indices and the explorer, so that the picture fits a screen.
SHORTER = """
    section:nth-of-type(2), section:nth-of-type(5), footer, nav, #effects, #effects-title { display: none }
"""


def main():
    runs = sepfit.read_table(files("sepfit") / "data" / "bracket.csv")
    model = sepfit.AutoRegressor(random_state=0).fit(runs.iloc[:, :8], runs.iloc[:, 8:])
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        sepfit.write_report(model, path := Path(folder, "report.html"), title="bracket")
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1120, "height": 800})
        page.goto(path.as_uri())
        page.wait_for_selector("#slices svg")
        page.add_style_tag(content=SHORTER)
        page.screenshot(path=Path(__file__).parents[1] / "docs" / "figures" / "report.png", full_page=True)


if __name__ == "__main__":
    main()
