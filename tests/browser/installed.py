"""Check an installed copy from outside the checkout: `python -m tests.browser.installed PATH/TO/adefgm`."""

import subprocess
import sys
from tempfile import TemporaryDirectory

from tests.browser.driving import new_page, serving, start_chromium, visit

PAGES = ["/", "/what_if", "/simulation", "/lessons", "/paper"]


def check(command, folder):
    def run(*arguments):
        return subprocess.run(
            [command, *arguments], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run(
        "simulate",
        "--graph",
        "chain",
        "--dependence",
        "u-shaped",
        "--p",
        "8",
        "--n",
        "800",
        "--out",
        "table.csv",
    )
    assert len(run("fit", "table.csv").splitlines()) == 1 + 7

    outside = []
    with (
        serving([command, "app", "--no-browser"], "--port", folder) as server,
        start_chromium() as browser,
    ):
        page = new_page(browser, server.url, outside)
        for address in PAGES:
            visit(page, address)
            assert page.locator(".js-plotly-plot").count() > 0, address
    assert outside == []


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        check(sys.argv[1], scratch)
    print("The installed copy fits a file and serves every page.")
