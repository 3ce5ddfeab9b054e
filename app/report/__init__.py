"""A study's results as one HTML page."""

import threading

from bpsearch.storage.database.results import Study

_ONE_AT_A_TIME = threading.Lock()  # Matplotlib's style and the warning filters are global, and the service has threads.


def render_report(study: Study) -> str:
    """A page with no scripts that loads nothing. It needs only the database, and the study may still be running."""
    from bpsearch.report.page import render  # The plotting library is slow to import.

    with _ONE_AT_A_TIME:
        return render(study)
