"""Sets of an index's rows, held as the bits of an integer.

One operation on such a set covers thousands of rows in a microsecond. So every match of every word
can be weighed, and only the best few have to be looked at one by one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

Rows = int

_FEW = 16


def rows_of(rows: Sequence[int]) -> Rows:
    """Make a set of these rows, which are all different."""
    if len(rows) < _FEW:
        return sum(1 << row for row in rows)
    bits = bytearray(max(rows) // 8 + 1)
    for row in rows:
        bits[row >> 3] |= 1 << (row & 7)
    return int.from_bytes(bits, "little")


def between(first: int, end: int) -> Rows:
    """Make the set of the rows from `first` up to `end`."""
    return ((1 << (end - first)) - 1) << first


def without(rows: Rows, others: Rows) -> Rows:
    return rows ^ (rows & others)  # Several times faster than `& ~others`.


def descending(rows: Rows) -> Iterator[int]:
    """Yield a set's rows, the highest first."""
    while rows:
        row = rows.bit_length() - 1
        yield row
        rows ^= 1 << row


def add_up(weighted: Iterable[tuple[Rows, int]]) -> list[Rows]:
    """Sum each row's weights. Return the rows that have each binary digit, the highest first."""
    digits: list[Rows] = []
    for rows, weight in weighted:
        carry = place = 0
        while rows and (weight >> place or carry):
            if place == len(digits):
                digits.append(0)
            digit = digits[place]
            if weight >> place & 1:
                odd = digit ^ rows
                digits[place], carry = odd ^ carry, (digit & rows) | (odd & carry)
            elif carry:
                digits[place], carry = digit ^ carry, digit & carry
            place += 1
    return digits[::-1]


def best(rows: Rows, digits: Iterable[Rows], count: int) -> tuple[Rows, Rows]:
    """Return fewer than `count` rows with the highest sums, and those that tie for the rest."""
    above = 0
    for digit in digits:
        if higher := rows & digit:
            if (found := higher.bit_count()) >= count:
                rows = higher
            else:
                above, rows, count = above | higher, rows ^ higher, count - found
    return above, rows
