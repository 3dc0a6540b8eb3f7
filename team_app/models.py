"""The team server's tables. Unlike a machine's index they are the truth, and have migrations.

Pages never read the Stored models. They read sessions_app's, which are views of these that show
only what the viewer may see; see server/schema.py. Times in milliseconds are a machine's.
"""

from django.contrib.auth.models import User
from django.db import models
from django.db.models import CASCADE
from django.utils import timezone


class Secret(models.Model):
    """Something that a person presents. Only its hash is kept."""

    class Kind(models.TextChoices):
        INVITATION = "invitation"  # sets a password, once
        CODE = "code"  # joins a machine, once
        TOKEN = "token"  # opens the API

    user = models.ForeignKey(User, CASCADE)
    kind = models.TextField(choices=Kind)
    digest = models.TextField(unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)


class Attempt(models.Model):
    """A recent try at a password or a code. It is here so that the limit holds without Redis."""

    key = models.TextField(db_index=True)
    time = models.DateTimeField(default=timezone.now)


class Machine(models.Model):
    """Lock its row before changing any of its sessions."""

    owner = models.ForeignKey(User, CASCADE)
    name = models.TextField()
    credential_digest = models.TextField(unique=True)
    allow_control = models.BooleanField()
    joined_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(null=True)
    link = models.UUIDField(null=True)  # the one websocket that may write; None while offline


class StoredSession(models.Model):
    row = models.AutoField(primary_key=True)
    id = models.TextField(unique=True)  # the machine's own id, unless another machine has that
    machine = models.ForeignKey(Machine, CASCADE, db_index=False)
    local_id = models.TextField()
    parent_id = models.TextField(null=True, db_index=True)  # noqa: DJ001
    root_id = models.TextField(db_index=True)
    depth = models.IntegerField()
    scope = models.TextField()
    has_store = models.BooleanField()
    stamp = models.TextField()  # on a root whose whole tree is as the machine last had it
    name = models.TextField()  # given on the server, in place of the title
    words = models.TextField()  # of the name or the title
    revision = models.IntegerField()
    epoch = models.BigIntegerField()

    # protocol.Header
    agent = models.TextField()
    agent_version = models.TextField()
    native_id = models.TextField(null=True, db_index=True)  # noqa: DJ001
    held_in = models.TextField()
    parent_guessed = models.BooleanField()
    started_by_shell = models.BooleanField()
    parent_call = models.BigIntegerField(null=True)
    subagent_type = models.TextField()
    continued_from = models.TextField(null=True, db_index=True)  # noqa: DJ001
    title = models.TextField()
    kind = models.TextField()
    cwd = models.TextField()
    project = models.TextField()
    project_path = models.TextField()
    branch = models.TextField(null=True)  # noqa: DJ001
    base_commit = models.TextField(null=True)  # noqa: DJ001
    model = models.TextField()
    started_at = models.BigIntegerField()
    updated_at = models.BigIntegerField()
    status = models.TextField()
    activity = models.TextField(null=True)  # noqa: DJ001
    reason = models.TextField(null=True)  # noqa: DJ001
    evidence = models.TextField()
    doing = models.TextField()
    pending_permissions = models.JSONField()
    last_reply = models.TextField()
    plan = models.JSONField(null=True)
    context_tokens = models.BigIntegerField(null=True)
    context_at = models.BigIntegerField()
    context_limit = models.BigIntegerField(null=True)
    answered_at = models.BigIntegerField()
    tool_calls = models.IntegerField()
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    cache_write_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cost_usd = models.FloatField(null=True)
    unpriced_calls = models.IntegerField()
    files_changed = models.IntegerField()
    lines_added = models.IntegerField()
    lines_removed = models.IntegerField()
    overwrites = models.IntegerField()
    entry_count = models.IntegerField()
    copied_count = models.IntegerField()

    class Meta:
        db_table = "team_session"
        constraints = [
            models.UniqueConstraint(fields=["machine", "local_id"], name="team_session_of_machine")
        ]
        indexes = [
            models.Index(fields=["updated_at", "row"], name="team_session_by_time"),
            models.Index(fields=["status"], name="team_session_by_status"),
        ]


class StoredEntry(models.Model):
    session = models.ForeignKey(StoredSession, CASCADE, db_index=False)
    seq = models.IntegerField()
    kind = models.IntegerField()
    time = models.BigIntegerField(null=True)
    call = models.BigIntegerField(null=True)
    pair = models.IntegerField(null=True)
    failed = models.BooleanField()
    abandoned = models.BooleanField()
    revision = models.IntegerField()
    digest = models.BigIntegerField()
    content = models.BinaryField()  # a core.entries.Entry, as JSON compressed with zstd
    words = models.TextField()  # see server/words.py; the first migration indexes it

    class Meta:
        db_table = "team_entry"
        constraints = [models.UniqueConstraint(fields=["session", "seq"], name="team_entry_by_seq")]


class StoredTouch(models.Model):
    session = models.ForeignKey(StoredSession, CASCADE, db_index=False)
    seq = models.IntegerField()
    path = models.TextField()
    time = models.BigIntegerField(null=True)
    changed = models.BooleanField()
    added = models.IntegerField()
    removed = models.IntegerField()
    whole = models.BooleanField()
    overwrote = models.BooleanField()

    class Meta:
        db_table = "team_touch"
        indexes = [models.Index(fields=["session", "seq"], name="team_touch_by_seq")]


class StoredCall(models.Model):
    session = models.ForeignKey(StoredSession, CASCADE, db_index=False)
    key = models.BigIntegerField()
    position = models.IntegerField()
    copied = models.BooleanField()
    model = models.TextField()
    time = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    cache_write_tokens = models.BigIntegerField()
    cache_write_hour_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    outside_context = models.BooleanField()
    cost_usd = models.FloatField(null=True)
    digest = models.BigIntegerField()

    class Meta:
        db_table = "team_call"
        constraints = [models.UniqueConstraint(fields=["session", "key"], name="team_call_by_key")]


class StoredEvent(models.Model):
    """Write these only through server.events, which keeps their numbers in order."""

    class Audience(models.TextChoices):
        VIEWERS = "viewers"  # whoever may see the session now
        OWNER = "owner"
        OTHERS = "others"  # all but the owner: a session that they could see is gone
        NOBODY = "nobody"  # it only wakes the web processes

    seq = models.BigAutoField(primary_key=True)
    type = models.TextField()
    session_id = models.TextField(db_index=True)
    root_id = models.TextField()
    time = models.BigIntegerField()
    data = models.JSONField()
    audience = models.TextField(choices=Audience)
    owner_id = models.IntegerField(null=True)

    class Meta:
        db_table = "team_event"


class ProjectShare(models.Model):
    """The team sees this machine's sessions of this project."""

    machine = models.ForeignKey(Machine, CASCADE, db_index=False)
    scope = models.TextField()
    path = models.TextField()

    class Meta:
        db_table = "team_project_share"
        constraints = [
            models.UniqueConstraint(fields=["machine", "scope"], name="team_one_project_share")
        ]


class SessionShare(models.Model):
    """The team sees this root and its subagents."""

    session = models.OneToOneField(StoredSession, CASCADE, to_field="id")

    class Meta:
        db_table = "team_session_share"


class Star(models.Model):
    user = models.ForeignKey(User, CASCADE, db_index=False)
    session = models.ForeignKey(StoredSession, CASCADE)

    class Meta:
        db_table = "team_star"
        constraints = [models.UniqueConstraint(fields=["user", "session"], name="team_one_star")]


class Tombstone(models.Model):
    """A session that was deleted here, and that its owner's machines are not to send again."""

    owner = models.ForeignKey(User, CASCADE, db_index=False)
    local_id = models.TextField()
    through = models.BigIntegerField(null=True)  # if pruned for its age: later work brings it back

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["owner", "local_id"], name="team_one_tombstone")
        ]


class Action(models.Model):
    """The record of an answer, a Cancel or a message that was given on the server."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent", "Sent, not confirmed"
        DONE = "done"
        FAILED = "failed"

    user = models.ForeignKey(User, CASCADE)
    machine = models.ForeignKey(Machine, models.SET_NULL, null=True)
    machine_name = models.TextField()
    session_id = models.TextField()
    local_id = models.TextField()
    kind = models.TextField()
    summary = models.TextField()
    arguments = models.JSONField()  # emptied once sent: a message's text is not masked
    created_at = models.DateTimeField(default=timezone.now)
    state = models.TextField(choices=State, default=State.WAITING)
    status = models.IntegerField(null=True)
    error = models.TextField()
