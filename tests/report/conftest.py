import pytest


@pytest.fixture
def open_page(browser, tmp_path):
    """Open a Report, or a saved one, in Chromium. The test fails on any console error, dialog or request."""
    context = browser.new_context()
    faults = []

    def open_(report):
        path = report
        if hasattr(report, "save"):
            path = tmp_path / "page.html"
            report.save(path)
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_
    context.close()
    assert not faults
