"""A bundle's file names, format version and limits."""

from typing import Literal, get_args

FORMAT_VERSION = 1
PRODUCER = "sessionyard"
POLICY_BUNDLE_ID = "local-dev"  # the default of v1

REPLAY = "REPLAY.jsonl"
RECEIPT = "RECEIPT.json"
SUMMARY = "PR_SUMMARY.md"
PATCH = "PATCH.diff"
PAGE = "index.html"
TRAJECTORY = "trajectory.json"
FILE_NAMES = (REPLAY, SUMMARY, PATCH, PAGE, TRAJECTORY, RECEIPT)

Privacy = Literal["full", "redacted", "hashes"]
PRIVACY_LEVELS: tuple[Privacy, ...] = get_args(Privacy)
DEFAULT_PRIVACY: Privacy = "redacted"

# An id becomes a folder's name and a part of URLs.
ID_PATTERN = r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,127}\Z"

# An import counts from the moment that its folders lie here, below the imports' folder.
INCOMING = ".incoming"

MAX_UPLOAD_BYTES = 2**30
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_FILES = 20_000
MAX_LINES = 3_000_000  # in all replays together
MAX_DEPTH = 100
MAX_RECEIPT_BYTES = 64 * 2**20
