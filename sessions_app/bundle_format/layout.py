"""A bundle's file names, format version and size limits, and the count of JSON values for those."""

import re

FORMAT_VERSION = 1
PRODUCER = "sessionyard"
POLICY_BUNDLE_ID = "local-dev"  # the default of v1

REPLAY = "REPLAY.jsonl"
RECEIPT = "RECEIPT.json"
SUMMARY = "PR_SUMMARY.md"
PATCH = "PATCH.diff"
PAGE = "index.html"
TRAJECTORY = "trajectory.json"
SIGNATURE = f"{RECEIPT}.sig"
HASHED_FILES = (REPLAY, SUMMARY, PATCH, PAGE, TRAJECTORY)
FILE_NAMES = (*HASHED_FILES, RECEIPT, SIGNATURE)

# An id becomes a folder's name and a part of URLs.
ID_PATTERN = r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,127}\Z"

# Inside the imports folder. An import is committed once its session folders are in here.
INCOMING = ".incoming"

MAX_UPLOAD_BYTES = 2**30
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_FILES = 20_000
MAX_LINES = 3_000_000  # in all replays together
MAX_DEPTH = 100
MAX_RECEIPT_BYTES = 64 * 2**20
# Values in JSON: in a line of a replay, in a receipt, and in all of a bundle.
MAX_LINE_VALUES = 1_000_000
MAX_RECEIPT_VALUES = 2_000_000
MAX_VALUES = 100_000_000
MAX_CHECKS = 200_000  # test and lint commands of a session

# All up to and including the next comma or opening bracket that is not inside a string.
_TO_NEXT_VALUE = re.compile(rb'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]', re.DOTALL)


def count_values(content: bytes, limit: int) -> int:
    """An upper bound on the JSON values in `content`, above `limit` only if they really are."""
    estimate = sum(map(content.count, (b",", b"[", b"{")))
    if estimate <= limit:
        return estimate
    count = position = 0
    while count <= limit and (found := _TO_NEXT_VALUE.match(content, position)):
        count, position = count + 1, found.end()
    return count
