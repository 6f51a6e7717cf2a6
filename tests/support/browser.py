"""Opening a page in Chromium, with no network."""

import json
import re
import shutil
import subprocess
from html import unescape

import pytest

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
needs_browser = pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")


def seen_in_browser(page, driver):
    """Add a script to a page, and return the JSON that it leaves in a <pre>."""
    page.write_text(page.read_text("utf-8").replace("</body>", driver + "</body>"), "utf-8")
    # Chromium refuses to start its sandbox as root, which is how containers run tests.
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND"]
    options += [f"--user-data-dir={page.parent / 'profile'}", "--virtual-time-budget=10000"]
    command = [BROWSER, *options, "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True)
    return json.loads(unescape(re.findall("<pre>(.*)</pre>", done.stdout)[-1]))
