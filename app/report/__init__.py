"""A study's results as one HTML page."""

from bpsearch.storage.database.results import Study


def render_report(study: Study) -> str:
    """A page with no scripts that loads nothing. It needs only the database, and the study may still be running."""
    from bpsearch.report.page import render  # The plotting library is slow to import.

    return render(study)
