"""`make chaos`: agents and workers under injected faults, and a checker of what they recorded.

    make chaos
    make chaos SEEDS=1-20 TOPOLOGY=single
    make chaos TOPOLOGY=sentinel DURABILITY=async FAULTS=fail_over_cut_off

A round starts real servers on loopback, three agent processes and two workers. The agents take
turns, in their own sessions and in one that they share, and make transactions, staged writes,
appends, rules and increments. They also tell secrets to remembering sessions, ask for them from
others, and erase them. Each records what it began and what was acknowledged, and `checker.py`
judges that record. The seed fixes the operations and the order of the faults, but not the timing,
so a failed round keeps its record and prints where.

SEEDS is one seed or a range.

TOPOLOGY is all of these by default:
    single    one server
    sentinel  a primary, two replicas and three sentinels
    cluster   three shards, with a replica each
    archive   one server, with SeaweedFS as its S3 archive. Even busy sessions are archived three
              times a second, and one agent has to ask the workers for them.

DURABILITY is one of:
    strict    fsync always, waiting for all replicas (the default)
    async     fsync always
    everysec  fsync once a second
    none      no append-only file

FAULTS lists functions of `faults.py` and `moves.py`, in quotes, and may repeat one. It may also
have `drop_replies`, which cuts the connection in place of a commit's reply. The default is all that
apply. Faults come one at a time, except for lost replies. There are no power cuts, and no
partitions between clients and a primary.

The table in docs/redis.md comes from each topology under `strict`, and from `SEEDS=1-3` with
`none` and `kill_redis`, or `async` and `fail_over_cut_off`. A weaker setting that loses nothing
here promises nothing: SIGKILL leaves the kernel's cache intact, so `everysec` survives it, and
replicas on loopback hardly lag, so `async` survives a plain `fail_over`.
"""
