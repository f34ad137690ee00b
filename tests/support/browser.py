"""Chromium, and the steps that every test of the inspector takes."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


def sign_in(page, text):
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)
