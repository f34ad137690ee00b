"""Sizes as people type them."""

import pytest

from clawvm import InvalidInputError
from clawvm.core.quantities import parse_size

SIZES = {"500": 500, "500 mb": 5 * 10**8, "1.5GB": 15 * 10**8, "10Gi": 10 * 2**30, "2G": 2 * 10**9}
SIZES |= {" 1,000 MiB ": 1_000 * 2**20, "1B": 1}


@pytest.mark.parametrize("text", SIZES)
def test_a_size_is_read(text):
    assert parse_size("size", text) == SIZES[text]


@pytest.mark.parametrize("text", ["", "0", "-1GB", "1,5GB", "0,500GB", "1.5", "1e9", "10 GB each"])
def test_what_could_be_misread_is_refused(text):
    with pytest.raises(InvalidInputError, match="size must be a size"):
        parse_size("size", text)
