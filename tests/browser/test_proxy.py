import os
import sys
from urllib.parse import urlsplit

import pytest

from tests.app.proxy import running_proxy
from tests.app.test_server import COMMAND
from tests.browser.driver import run_server, wait_until_idle
from tests.cohorts.tables import make_clean_table

pytestmark = pytest.mark.browser

# Chromium takes any name under localhost for loopback, while the server knows this one only by --allow-host.
NAME = "survival.localhost"


def test_a_page_opens_and_takes_an_upload_behind_a_proxy_that_rewrites_host(page):
    command = (sys.executable, "-c", COMMAND, "--allow-host", NAME)
    with run_server(command=command, CALLS=os.devnull) as server:
        upstream = urlsplit(server.url)
        with running_proxy(upstream.port, upstream.netloc) as port:
            page.goto(f"http://{NAME}:{port}/cohort")
            wait_until_idle(page)
            content = make_clean_table(200).to_csv(index=False).encode()
            with page.expect_response(lambda response: response.request.method == "PUT") as upload:
                page.set_input_files(
                    "input[type=file]", {"name": "mine.csv", "mimeType": "text/csv", "buffer": content}
                )
            assert upload.value.ok
