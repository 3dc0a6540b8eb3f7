from django.dispatch import Signal

# Sent from the indexer's thread with `session_id`, while the session's files still exist.
session_deleted = Signal()

# Sent from the indexer's thread with `before` and `session`, when a status or activity changes.
status_changed = Signal()
