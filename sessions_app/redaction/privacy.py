"""How much of a session an export holds."""

from typing import Literal, get_args

Privacy = Literal["full", "redacted", "hashes"]
PRIVACY_LEVELS: tuple[Privacy, ...] = get_args(Privacy)
DEFAULT_PRIVACY: Privacy = "redacted"
