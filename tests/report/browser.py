"""Opens a local page in Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

_OPTIONS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update",
]  # fmt: skip
_WATCH = "<script>const errors = []; onerror = (message) => errors.push(message);</script>"


def evaluate(page, script, folder, *extra):
    """What the function body `script` returns, once `page` has loaded without an error.

    `extra` are further options of Chromium.
    """
    ask = f"<script>document.title = JSON.stringify([errors, (() => {{{script}}})()]);</script>"
    file = folder / "page.html"
    file.write_text(page.replace("<title>", _WATCH + "<title>", 1) + ask, "utf-8")
    options = [*_OPTIONS, *extra, f"--user-data-dir={folder / 'profile'}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)  # its sandbox refuses to run as root
    shown = subprocess.run(
        [CHROMIUM, *options, "--dump-dom", file.as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=180,
    )
    errors, result = json.loads(html.unescape(re.search("<title>(.*?)</title>", shown.stdout)[1]))
    assert errors == []
    return result
