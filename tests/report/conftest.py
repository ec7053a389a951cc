import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from hacktrace import compare_thefts, profile_theft, simulate_theft
from hacktrace.simulate.styles import PAPER_STYLES


@pytest.fixture(scope="session")
def program():
    """The path of a program that CI installs, and a user's machine may lack."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


# Not for the session: Playwright's event loop would be in the way of other tests' loops.
@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Opens a report. The test fails if the page logs anything or asks for anything."""
    contexts, faults = [], []

    def open_report(path, width=1200, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="session")
def simulated():
    """Three thefts in each of the paper's two styles."""
    return [
        profile_theft(simulate_theft(style, seed, transfers=150))
        for style in PAPER_STYLES
        for seed in range(3)
    ]


@pytest.fixture(scope="session")
def comparison(simulated):
    return compare_thefts(simulated)
