"""ClawVM's background workers. They are run by `clawvm-worker`, and nothing here is public.

To follow a job, read `dispatcher.py`, `jobs.py`, and then a task such as `engine/tasks/notes.py`.

The outbox is the record of work, and RQ only carries it. A commit makes its session due, and a
claim moves it to the end of a lease, so lost work comes back by itself. A job holds the names of
scopes and never text, and works out what is left to do from the page table.

A worker's commit reads the erasure guard and not the turns' guard. So it cannot land after an
erasure, and it never makes a turn retry. An edit gives new page numbers, so notes cannot go stale.
"""
