"""Sending tokens to a service, and reading what it logged of them."""

import json

from tests.support.waiting import wait_until


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def status_of(service, token):
    return service().get("/inspector/caller", headers=bearer(token)).status_code


def actors_logged(service, count):
    """The actors of the requests that had one, once there are so many."""

    def actors():
        lines = map(json.loads, service.log.split("\n")[:-1])
        return [line["actor"] for line in lines if "actor" in line]

    wait_until(lambda: len(actors()) >= count, "the requests are logged")
    return actors()
