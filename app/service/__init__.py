"""The HTTP service: a queue of uploaded studies, an API over the results database, and one page.

A request passes the `gate` to one of the `routes`. They read studies from the `catalogue`, change them through their
`lifecycle`, and hand uploaded tables to the `reader`. The `scheduler` works through the queue. Whatever opens an
uploaded table is one of the `tasks`, and runs in a `child` process.
"""
