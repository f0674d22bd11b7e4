"""The results of ``verify`` as one page that needs no network and no script."""

from lpmdp.reporting.html.page import to_html, write_html

__all__ = ["to_html", "write_html"]
