from tests.reporting.browser import browser, observed, page

__all__ = ["browser", "observed", "page"]
