"""Stopping an operation, or doing something else, between two of its steps."""


class KilledError(Exception):
    pass


def watched(operation, before_each):
    """The operation, with a call before each of its round trips."""
    answer, resume = None, operation.send
    while True:
        try:
            effect = resume(answer)
        except StopIteration as done:
            return done.value
        before_each(effect)
        try:
            answer, resume = (yield effect), operation.send
        except Exception as error:
            answer, resume = error, operation.throw
