import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

# Its cost keeps the planner from splitting every entry's words in a scan of the table.
WORD_INDEX = """
CREATE FUNCTION team_words(words text) RETURNS tsvector
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 5000
AS $$ BEGIN RETURN array_to_tsvector(string_to_array(btrim(words), ' ')); END $$;
CREATE INDEX team_entry_by_word ON team_entry USING gin (team_words(words));
"""
# lz4 is several times as fast as the default, but PostgreSQL can be built without it.
COMPRESSION = """
ALTER TABLE team_entry ALTER content SET STORAGE EXTERNAL;
DO $$ BEGIN
    ALTER TABLE team_entry ALTER words SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
"""


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField(db_index=True)),
                ("time", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="StoredEvent",
            fields=[
                ("seq", models.BigAutoField(primary_key=True, serialize=False)),
                ("type", models.TextField()),
                ("session_id", models.TextField(db_index=True)),
                ("root_id", models.TextField()),
                ("time", models.BigIntegerField()),
                ("data", models.JSONField()),
                (
                    "audience",
                    models.TextField(
                        choices=[
                            ("viewers", "Viewers"),
                            ("owner", "Owner"),
                            ("others", "Others"),
                            ("nobody", "Nobody"),
                        ]
                    ),
                ),
                ("owner_id", models.IntegerField(null=True)),
            ],
            options={
                "db_table": "team_event",
            },
        ),
        migrations.CreateModel(
            name="Machine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("credential_digest", models.TextField(unique=True)),
                ("allow_control", models.BooleanField()),
                ("joined_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("seen_at", models.DateTimeField(null=True)),
                ("link", models.UUIDField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("machine_name", models.TextField()),
                ("session_id", models.TextField()),
                ("local_id", models.TextField()),
                ("kind", models.TextField()),
                ("summary", models.TextField()),
                ("arguments", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent, not confirmed"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="waiting",
                    ),
                ),
                ("status", models.IntegerField(null=True)),
                ("error", models.TextField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "machine",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="team_app.machine",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.TextField(
                        choices=[("invitation", "Invitation"), ("code", "Code"), ("token", "Token")]
                    ),
                ),
                ("digest", models.TextField(unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StoredSession",
            fields=[
                ("row", models.AutoField(primary_key=True, serialize=False)),
                ("id", models.TextField(unique=True)),
                ("local_id", models.TextField()),
                ("parent_id", models.TextField(db_index=True, null=True)),
                ("root_id", models.TextField(db_index=True)),
                ("depth", models.IntegerField()),
                ("scope", models.TextField()),
                ("has_store", models.BooleanField()),
                ("stamp", models.TextField()),
                ("name", models.TextField()),
                ("words", models.TextField()),
                ("revision", models.IntegerField()),
                ("epoch", models.BigIntegerField()),
                ("agent", models.TextField()),
                ("agent_version", models.TextField()),
                ("native_id", models.TextField(db_index=True, null=True)),
                ("held_in", models.TextField()),
                ("parent_guessed", models.BooleanField()),
                ("started_by_shell", models.BooleanField()),
                ("parent_call", models.BigIntegerField(null=True)),
                ("subagent_type", models.TextField()),
                ("continued_from", models.TextField(db_index=True, null=True)),
                ("title", models.TextField()),
                ("kind", models.TextField()),
                ("cwd", models.TextField()),
                ("project", models.TextField()),
                ("project_path", models.TextField()),
                ("branch", models.TextField(null=True)),
                ("base_commit", models.TextField(null=True)),
                ("model", models.TextField()),
                ("started_at", models.BigIntegerField()),
                ("updated_at", models.BigIntegerField()),
                ("status", models.TextField()),
                ("activity", models.TextField(null=True)),
                ("reason", models.TextField(null=True)),
                ("evidence", models.TextField()),
                ("doing", models.TextField()),
                ("pending_permissions", models.JSONField()),
                ("last_reply", models.TextField()),
                ("plan", models.JSONField(null=True)),
                ("context_tokens", models.BigIntegerField(null=True)),
                ("context_at", models.BigIntegerField()),
                ("context_limit", models.BigIntegerField(null=True)),
                ("answered_at", models.BigIntegerField()),
                ("tool_calls", models.IntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("cache_read_tokens", models.BigIntegerField()),
                ("cache_write_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("cost_usd", models.FloatField(null=True)),
                ("unpriced_calls", models.IntegerField()),
                ("files_changed", models.IntegerField()),
                ("lines_added", models.IntegerField()),
                ("lines_removed", models.IntegerField()),
                ("overwrites", models.IntegerField()),
                ("entry_count", models.IntegerField()),
                ("copied_count", models.IntegerField()),
                (
                    "machine",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="team_app.machine",
                    ),
                ),
            ],
            options={
                "db_table": "team_session",
            },
        ),
        migrations.CreateModel(
            name="StoredEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.IntegerField()),
                ("kind", models.IntegerField()),
                ("time", models.BigIntegerField(null=True)),
                ("call", models.BigIntegerField(null=True)),
                ("pair", models.IntegerField(null=True)),
                ("failed", models.BooleanField()),
                ("abandoned", models.BooleanField()),
                ("revision", models.IntegerField()),
                ("digest", models.BigIntegerField()),
                ("content", models.BinaryField()),
                ("words", models.TextField()),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="team_app.storedsession",
                    ),
                ),
            ],
            options={
                "db_table": "team_entry",
            },
        ),
        migrations.CreateModel(
            name="StoredCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.BigIntegerField()),
                ("position", models.IntegerField()),
                ("copied", models.BooleanField()),
                ("model", models.TextField()),
                ("time", models.BigIntegerField()),
                ("input_tokens", models.BigIntegerField()),
                ("cache_read_tokens", models.BigIntegerField()),
                ("cache_write_tokens", models.BigIntegerField()),
                ("cache_write_hour_tokens", models.BigIntegerField()),
                ("output_tokens", models.BigIntegerField()),
                ("outside_context", models.BooleanField()),
                ("cost_usd", models.FloatField(null=True)),
                ("digest", models.BigIntegerField()),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="team_app.storedsession",
                    ),
                ),
            ],
            options={
                "db_table": "team_call",
            },
        ),
        migrations.CreateModel(
            name="Star",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="team_app.storedsession"
                    ),
                ),
            ],
            options={
                "db_table": "team_star",
            },
        ),
        migrations.CreateModel(
            name="SessionShare",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "session",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        to="team_app.storedsession",
                        to_field="id",
                    ),
                ),
            ],
            options={
                "db_table": "team_session_share",
            },
        ),
        migrations.CreateModel(
            name="StoredTouch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.IntegerField()),
                ("path", models.TextField()),
                ("time", models.BigIntegerField(null=True)),
                ("changed", models.BooleanField()),
                ("added", models.IntegerField()),
                ("removed", models.IntegerField()),
                ("whole", models.BooleanField()),
                ("overwrote", models.BooleanField()),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="team_app.storedsession",
                    ),
                ),
            ],
            options={
                "db_table": "team_touch",
            },
        ),
        migrations.CreateModel(
            name="Tombstone",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("local_id", models.TextField()),
                ("through", models.BigIntegerField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ProjectShare",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope", models.TextField()),
                ("path", models.TextField()),
                (
                    "machine",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="team_app.machine",
                    ),
                ),
            ],
            options={
                "db_table": "team_project_share",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("machine", "scope"), name="team_one_project_share"
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="storedsession",
            index=models.Index(fields=["updated_at", "row"], name="team_session_by_time"),
        ),
        migrations.AddIndex(
            model_name="storedsession",
            index=models.Index(fields=["status"], name="team_session_by_status"),
        ),
        migrations.AddConstraint(
            model_name="storedsession",
            constraint=models.UniqueConstraint(
                fields=("machine", "local_id"), name="team_session_of_machine"
            ),
        ),
        migrations.AddConstraint(
            model_name="storedentry",
            constraint=models.UniqueConstraint(fields=("session", "seq"), name="team_entry_by_seq"),
        ),
        migrations.AddConstraint(
            model_name="storedcall",
            constraint=models.UniqueConstraint(fields=("session", "key"), name="team_call_by_key"),
        ),
        migrations.AddConstraint(
            model_name="star",
            constraint=models.UniqueConstraint(fields=("user", "session"), name="team_one_star"),
        ),
        migrations.AddIndex(
            model_name="storedtouch",
            index=models.Index(fields=["session", "seq"], name="team_touch_by_seq"),
        ),
        migrations.AddConstraint(
            model_name="tombstone",
            constraint=models.UniqueConstraint(
                fields=("owner", "local_id"), name="team_one_tombstone"
            ),
        ),
        migrations.RunSQL([WORD_INDEX], ["DROP FUNCTION team_words CASCADE"]),
        migrations.RunSQL([COMPRESSION], migrations.RunSQL.noop),
    ]
