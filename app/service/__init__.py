"""The HTTP service: a queue of uploaded studies, an API over the results database, and one page.

A request passes the `gate`, and `api` hands it to the `catalogue` (which reads) or the `desk` (which changes things).
The `scheduler` runs each queued study in a `child` process.
"""
