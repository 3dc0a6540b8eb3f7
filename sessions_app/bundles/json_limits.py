"""Count the values in JSON before decoding it: `{},` takes 3 bytes as text and 72 as an object."""

import re

# All up to and including the next comma or opening bracket that is not inside a string.
_TO_NEXT_VALUE = re.compile(rb'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]', re.DOTALL)


def count_values(content: bytes, limit: int) -> int:
    """An upper bound of their number, which is above `limit` only if there are that many."""
    estimate = sum(map(content.count, (b",", b"[", b"{")))
    if estimate <= limit:
        return estimate
    count = position = 0
    while count <= limit and (found := _TO_NEXT_VALUE.match(content, position)):
        count, position = count + 1, found.end()
    return count
