"""Headless Chromium, for the explorer and the reports."""

import contextlib

from playwright.sync_api import expect, sync_playwright

from tests.support.tools import tool

QUIET = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync"""


@contextlib.contextmanager
def chromium():
    program = tool("chromium")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())
