"""The index. It is a cache that only the indexer writes; everything else reads it.

There are no migrations: when these tables change, the cache is built again from the files.
Times are milliseconds since the epoch. Keys are 64-bit hashes, which keeps the rows small.
"""

from typing import Any

from django.db import models
from django.db.models.functions import Length

from sessions_app.core.status import MID_TURN_ACTIVITIES, OPEN_STATUSES, Activity, Status

QUOTAS_SETTING = "quotas"  # the name of an IndexSetting
TOKEN_FIELDS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
Unchecked: dict[str, Any] = {"db_constraint": False, "db_index": False}


class SourceRow(models.Model):
    """How far one source has been read."""

    id = models.TextField(unique=True)  # names its archive; see indexing.scan.discovery
    row = models.AutoField(primary_key=True)
    reader = models.TextField()
    key = models.TextField()
    native_id = models.TextField()
    root = models.TextField()
    label = models.TextField()  # of an extra store
    path = models.TextField()
    signature = models.TextField()
    size_read = models.BigIntegerField()  # about how much of the source's size is indexed
    missing = models.BooleanField()
    archive = models.TextField()  # relative to Sessionyard's folder
    archive_size = models.BigIntegerField()
    archive_stamp = models.TextField()  # as it was when last written or verified
    partial = models.BooleanField()  # the file was cut and continued: the archive holds more
    # Copies that are not shown, by path: the signature compared, and whether it lacks entries.
    compared = models.JSONField()
    subagent_ids = models.JSONField()  # of a journal: the native subagents that it has entries of
    cursor = models.BinaryField()
    state = models.BinaryField()
    record_count = models.IntegerField()
    skipped_lines = models.IntegerField()
    unknown_types = models.JSONField()  # counts by type
    error = models.TextField()

    class Meta:
        db_table = "source"


class SessionQuerySet(models.QuerySet["Session"]):
    def listed(self) -> "SessionQuerySet":
        """What users see, newest first."""
        return self.filter(visible=True).order_by("-updated_at", "-row")


class Session(models.Model):
    row = models.AutoField(primary_key=True)
    id = models.TextField(unique=True)
    store_id = models.TextField(db_index=True)  # differs from id if Sessionyard started it
    source = models.ForeignKey(SourceRow, models.DO_NOTHING, null=True, db_constraint=False)
    agent = models.TextField()
    agent_version = models.TextField()
    native_id = models.TextField(null=True, db_index=True)  # noqa: DJ001
    visible = models.BooleanField()
    # "local", "archive" (the agent's own file is gone or cut), "extra" or "import"
    held_in = models.TextField()
    store_label = models.TextField()

    parent = models.ForeignKey(
        "self", models.DO_NOTHING, "children", to_field="id", null=True, db_constraint=False
    )
    root = models.ForeignKey("self", models.DO_NOTHING, "tree", to_field="id", db_constraint=False)
    depth = models.IntegerField()
    parent_guessed = models.BooleanField()
    started_by_shell = models.BooleanField()  # its parent ran the agent's program as a command
    parent_call = models.BigIntegerField(null=True)  # EntryRow.call of the call that started it
    subagent_type = models.TextField()
    # As in its journal's first record.
    continued_from = models.TextField(null=True, db_index=True)  # noqa: DJ001
    attempt_group = models.TextField(null=True, db_index=True)  # noqa: DJ001

    title = models.TextField()
    starred = models.BooleanField()
    kind = models.TextField()  # task, chat or research if driven; else session or subagent
    cwd = models.TextField()
    project = models.TextField()  # the name of project_path
    project_path = models.TextField()  # the repository, also for its worktrees; else the cwd
    branch = models.TextField(null=True)  # noqa: DJ001
    base_commit = models.TextField(null=True)  # noqa: DJ001
    model = models.TextField()  # the latest
    started_at = models.BigIntegerField()
    updated_at = models.BigIntegerField()

    # Set by status.resolve_status, whose enums give the values.
    status = models.TextField(db_index=True)
    activity = models.TextField(null=True)  # noqa: DJ001
    reason = models.TextField(null=True)  # noqa: DJ001
    evidence = models.TextField()  # how the status is known
    recheck_at = models.BigIntegerField(null=True, db_index=True)
    doing = models.TextField()  # the latest tool call, in a line
    pending_permissions = models.JSONField()
    process = models.JSONField(null=True)  # an OwningProcess that Sessionyard did not start
    driven = models.JSONField(null=True)  # DrivenSession.details, if it has a journal

    # Set by indexing.write.inbox.
    last_reply = models.TextField()  # or error, in a line
    plan = models.JSONField(null=True)  # the PlanSteps of its current todo list
    context_tokens = models.BigIntegerField(null=True)  # the size of its latest request
    context_at = models.BigIntegerField()
    context_limit = models.BigIntegerField(null=True)  # only where the agent gives one
    news_at = models.BigIntegerField()  # when the agent last said or did something, or failed
    read_through = models.BigIntegerField()  # the user has seen all up to this time
    unread = models.BooleanField()
    to_review = models.BooleanField()  # unread, or stopped with unmerged work
    answered_at = models.BigIntegerField()  # when it last stopped waiting for the user

    # Of a task's worktree, as the server last reported it.
    unmerged_files = models.IntegerField()
    conflicts = models.JSONField(null=True)  # each has `name`, `session_id` and `files`

    # Its own, without children or copied history.
    tool_calls = models.IntegerField()
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    cache_write_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cost_usd = models.FloatField(null=True)  # of the calls that have a price; None if none has
    unpriced_calls = models.IntegerField()
    files_changed = models.IntegerField()
    lines_added = models.IntegerField()
    lines_removed = models.IntegerField()
    overwrites = models.IntegerField()  # of files whose removed lines are not known

    entry_count = models.IntegerField()  # every entry's seq is below it; there may be gaps
    copied_count = models.IntegerField()  # entries below this seq are another session's history
    revision = models.IntegerField()  # rises whenever an entry is added or changed
    epoch = models.BigIntegerField()  # changes when entries are renumbered or removed

    parent_ref = models.TextField(db_index=True)  # the id or store_id that it names as its parent
    prompt_key = models.BigIntegerField(null=True, db_index=True)
    aggregate = models.BinaryField()  # indexing.write.aggregate.SessionAggregate, as msgpack

    objects = SessionQuerySet.as_manager()

    class Meta:
        db_table = "session"
        indexes = [
            models.Index(fields=["updated_at"], name="session_by_time"),
            models.Index(fields=["depth", "updated_at"], name="roots_by_time"),
            models.Index(
                # The Projects page and the colours of the Usage page read this alone.
                fields=[
                    *("project", "project_path", "agent", "visible", "cwd", "branch", "depth"),
                    *("status", "started_at", "updated_at", "cost_usd", "unpriced_calls"),
                ],
                name="session_by_project",
            ),
            models.Index(
                fields=["row"], condition=models.Q(process__isnull=False), name="session_in_process"
            ),
            models.Index(
                fields=["root"], condition=models.Q(to_review=True), name="session_to_review"
            ),
        ]

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES

    @property
    def has_tokens(self) -> bool:
        cached = self.cache_read_tokens or self.cache_write_tokens
        return bool(self.input_tokens or self.output_tokens or cached)

    @property
    def is_active(self) -> bool:
        return self.status == Status.ACTIVE

    @property
    def is_busy(self) -> bool:
        return self.activity not in (None, Activity.IDLE)

    @property
    def is_mid_turn(self) -> bool:
        return self.activity in MID_TURN_ACTIVITIES

    @property
    def needs_you(self) -> bool:
        return self.activity == Activity.NEEDS_YOU

    @property
    def silent_since(self) -> int:
        return max(self.updated_at, self.answered_at)


class EntryRow(models.Model):
    """An entry's location in its archive. sessions_app.transcript loads the content."""

    session = models.ForeignKey(Session, models.DO_NOTHING, "entries", **Unchecked)
    seq = models.IntegerField()  # its position in the session, also used in links
    kind = models.IntegerField()  # core.entries.Kind
    time = models.BigIntegerField(null=True)
    source = models.ForeignKey(SourceRow, models.DO_NOTHING, "+", **Unchecked)
    frame = models.BigIntegerField()
    start = models.IntegerField()
    part = models.IntegerField()
    key = models.BigIntegerField(null=True)
    message = models.BigIntegerField(null=True)
    call = models.BigIntegerField(null=True)
    pair = models.IntegerField(null=True)  # the seq of a call's result, or of a result's call
    failed = models.BooleanField()  # on a call too, once its result has failed
    abandoned = models.BooleanField()
    revision = models.IntegerField()  # the session's when this row last changed
    shard = models.IntegerField(null=True)  # the SearchShard with its text, if not in this file

    class Meta:
        db_table = "entry"
        indexes = [
            models.Index(fields=["session", "seq"], name="entry_by_seq"),
            models.Index(fields=["session", "key"], name="entry_by_key"),
            models.Index(fields=["session", "revision"], name="entry_by_revision"),
        ]


class SearchShard(models.Model):
    """A file that indexes the tool output of some entries; see indexing.write.shards."""

    number = models.IntegerField(primary_key=True)
    first_id = models.BigIntegerField()  # its entries' ids lie in this range
    last_id = models.BigIntegerField()
    entries = models.IntegerField()
    source_bytes = models.BigIntegerField()  # about the size of their records
    stale_rows = models.IntegerField()  # of removed entries, which the file may still hold
    revision = models.IntegerField()  # rises when it must be built again
    built_revision = models.IntegerField()
    file_bytes = models.BigIntegerField()  # 0 while there is no usable file

    class Meta:
        db_table = "search_shard"


class ModelCall(models.Model):
    session = models.ForeignKey(Session, models.DO_NOTHING, "model_calls", **Unchecked)
    key = models.BigIntegerField()
    origin = models.BigIntegerField(null=True)
    position = models.IntegerField()  # the entries below this seq came before it
    copied = models.BooleanField()  # another session made it: leave it out of every sum
    marked_copy = models.BooleanField()
    model = models.TextField()
    time = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    cache_write_tokens = models.BigIntegerField()
    cache_write_hour_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    provider = models.TextField()
    service_tier = models.TextField()
    us_only = models.BooleanField()
    web_searches = models.BigIntegerField()
    recorded_cost = models.FloatField(null=True)
    final_cost = models.BooleanField()
    outside_context = models.BooleanField()
    cost_usd = models.FloatField(null=True)  # None: unpriced

    class Meta:
        db_table = "model_call"
        indexes = [
            models.Index(fields=["session", "key"], name="model_call_by_key"),
            models.Index(fields=["origin"], name="model_call_by_origin"),
        ]


class UsageSum(models.Model):
    """A session's own calls to one model in a quarter of an hour. Triggers keep it current."""

    SPAN_MS = 900_000  # every zone's midnight falls on one, so SQL need know no zones

    time = models.BigIntegerField()  # at its start
    session = models.ForeignKey(Session, models.DO_NOTHING, "+", **Unchecked)
    model = models.TextField()
    calls = models.IntegerField()
    unpriced_calls = models.IntegerField()
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    cache_write_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    priced_usd = models.FloatField()

    class Meta:
        db_table = "usage_sum"
        constraints = [
            models.UniqueConstraint(fields=["time", "session", "model"], name="usage_sum_by_time")
        ]


class FileTouch(models.Model):
    """A tool call that read or changed a file, and did not fail."""

    session = models.ForeignKey(Session, models.DO_NOTHING, "file_touches", **Unchecked)
    seq = models.IntegerField()  # of the call
    path = models.TextField()  # absolute wherever the session's directory is known
    name_key = models.IntegerField()  # indexing.parse.batch.file_name_key
    time = models.BigIntegerField(null=True)
    changed = models.BooleanField()
    added = models.IntegerField()
    removed = models.IntegerField()
    whole = models.BooleanField()  # the call wrote the file's whole text
    overwrote = models.BooleanField()  # over an old text that is not recorded

    class Meta:
        db_table = "file_touch"
        indexes = [
            models.Index(fields=["session", "seq"], name="file_touch_by_seq"),
            # For a byte or two, the length tells apart most of the many files of one name.
            models.Index("name_key", Length("path"), name="file_touch_by_name"),
            models.Index(fields=["time"], condition=models.Q(changed=True), name="edit_by_time"),
        ]


class ChildLinkRow(models.Model):
    """A session's record of starting a subagent, identified by its store_id or its prompt."""

    session = models.ForeignKey(Session, models.DO_NOTHING, "+", db_constraint=False)
    call = models.BigIntegerField(null=True)
    child = models.TextField(db_index=True)
    prompt_key = models.BigIntegerField(null=True, db_index=True)
    time = models.BigIntegerField()
    description = models.TextField()
    cancelled = models.BooleanField()
    agent = models.TextField()  # only for a shell command, like the directory that it changes to
    directory = models.TextField()

    class Meta:
        db_table = "child_link"


class ExternalTitle(models.Model):
    """A title that one source gives to whichever session holds a certain entry."""

    source = models.ForeignKey(SourceRow, models.DO_NOTHING, "+", db_constraint=False)
    entry_key = models.BigIntegerField(db_index=True)
    text = models.TextField()
    rank = models.IntegerField()

    class Meta:
        db_table = "external_title"


class SourceIdentity(models.Model):
    """The key of a file that had to be opened to learn it."""

    path = models.TextField(primary_key=True)
    key = models.TextField()

    class Meta:
        db_table = "identity"


class Event(models.Model):
    seq = models.BigAutoField(primary_key=True)
    type = models.TextField()
    session_id = models.TextField()
    time = models.BigIntegerField()
    data = models.JSONField()

    class Meta:
        db_table = "event"


class IndexSetting(models.Model):
    """A named value that describes the index as a whole."""

    name = models.TextField(primary_key=True)
    value = models.JSONField()

    class Meta:
        db_table = "setting"
