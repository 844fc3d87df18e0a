import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside scripts, transcripts and dialogs, which is not part of the project."""
    named = os.environ.get("RASP_ELIZA_DATA")
    folder = Path(named) if named else Path(__file__).parents[2] / "shared"
    if not (folder / "eliza").is_dir():
        if named:
            pytest.fail(f"RASP_ELIZA_DATA names {folder}, which holds no reference data")
        pytest.skip("no reference data: set RASP_ELIZA_DATA to its folder")
    return folder.resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RASP_ELIZA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("RASP_ELIZA_BROWSER") else pytest.skip)("needs chromium")
    quiet = ["background-networking", "component-update", "sync", "quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[f"--disable-{feature}" for feature in quiet]
        )


@pytest.fixture
def browse(browser, tmp_path):
    """Opens a page's HTML. The test fails if the page logs anything or asks for anything."""
    page, complaints, path = browser.new_page(), [], tmp_path / "page.html"
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.on("request", lambda asked: asked.url == path.as_uri() or complaints.append(asked.url))

    def open_page(html):
        path.write_text(html, "utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert complaints == []
