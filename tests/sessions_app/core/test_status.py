import pytest

from sessions_app.core.status import (
    Activity,
    Evidence,
    JournalEvidence,
    ParentEvidence,
    ProcessEvidence,
    Reason,
    ResolvedStatus,
    Status,
    resolve_status,
)

MINUTE = 60_000
NOW = 100 * MINUTE
RECENT, LONG_AGO = NOW - MINUTE, NOW - 30 * MINUTE
ALIVE, DEAD = ProcessEvidence(True, "process 7 alive"), ProcessEvidence(False, "process 7 exited")
WAITING = ALIVE._replace(activity=Activity.NEEDS_YOU)


def journal(status, activity=None, server_running=True):
    return JournalEvidence(ResolvedStatus(status, "", activity), LONG_AGO - MINUTE, server_running)


def parent(status, reason=None, prompted_at=0, is_driven=False):
    return ParentEvidence(status, reason, prompted_at, is_driven)


def open_turn(updated_at, **more):
    return {"turn": "open", "updated_at": updated_at, "prompted_at": updated_at, **more}


CASES = {
    "no turn": ({}, "completed"),
    "ended turn": ({"turn": "completed"}, "completed"),
    "cancelled turn": ({"turn": "cancelled"}, "aborted cancelled"),
    "failed turn": ({"turn": "error"}, "aborted error"),
    "recent write": (open_turn(RECENT), "active working", RECENT + 10 * MINUTE),
    "recent write, pid files": (
        open_turn(RECENT, processes_are_visible=True),
        "active working",
        RECENT + 2 * MINUTE,
    ),
    "long silence": (open_turn(LONG_AGO), "aborted interrupted"),
    "copy in mid-turn": (open_turn(RECENT, is_copy=True), "aborted interrupted"),
    "silent live process": (open_turn(LONG_AGO, process=ALIVE), "active working"),
    "live process between turns": ({"turn": "error", "process": ALIVE}, "active idle"),
    "process that waits": (open_turn(RECENT, process=WAITING), "active needs_you"),
    "dead process": (open_turn(RECENT, process=DEAD), "aborted interrupted"),
    "stated by the source": (
        open_turn(RECENT, stated=ResolvedStatus(Status.ABORTED, "", reason=Reason.MAX_TIME)),
        "aborted max_time",
    ),
    "driven": (
        {"journal": journal(Status.ACTIVE, Activity.QUEUED), "turn": "error"},
        "active queued",
    ),
    "driven, with no server": (
        {"journal": journal(Status.ACTIVE, Activity.WORKING, server_running=False)},
        "aborted interrupted",
    ),
    "paused, with no server": ({"journal": journal(Status.PAUSED, None, False)}, "paused"),
    "driven and ended": ({"journal": journal(Status.COMPLETED), "turn": "open"}, "completed"),
    "driven, then opened in a terminal": (
        {"journal": journal(Status.COMPLETED), "process": ALIVE},
        "active idle",
    ),
    "driven, then continued in a terminal": (
        open_turn(RECENT, journal=journal(Status.COMPLETED)),
        "active working",
        RECENT + 10 * MINUTE,
    ),
    "driven, continued in a terminal and left": (
        open_turn(LONG_AGO, journal=journal(Status.COMPLETED)),
        "aborted interrupted",
    ),
    "finished subagent in a live process": (
        {"turn": "completed", "process": ALIVE, "parent": parent("active")},
        "completed",
    ),
    "silent subagent of a running parent": (
        open_turn(LONG_AGO, parent=parent("active")),
        "active working",
        NOW + MINUTE,
    ),
    "silent subagent of an earlier turn": (
        open_turn(LONG_AGO, parent=parent("active", prompted_at=RECENT)),
        "aborted interrupted",
    ),
    "subagent of a cancelled parent": (
        open_turn(RECENT, parent=parent("aborted", "cancelled")),
        "aborted cancelled",
    ),
    "subagent of an interrupted parent": (
        open_turn(RECENT, parent=parent("aborted", "interrupted")),
        "aborted interrupted",
    ),
    "background subagent of a completed parent": (
        open_turn(RECENT, parent=parent("completed")),
        "active working",
        RECENT + 10 * MINUTE,
    ),
    "subagent of a completed driven parent": (
        open_turn(RECENT, parent=parent("completed", is_driven=True)),
        "aborted cancelled",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_status_follows_from_the_evidence(name):
    evidence, expected, *recheck_at = CASES[name]

    found = resolve_status(Evidence(**evidence), NOW)

    assert " ".join(filter(None, (found.status, found.activity, found.reason))) == expected
    assert found.recheck_at == next(iter(recheck_at), None)


@pytest.mark.parametrize("name", CASES)
def test_a_time_dependent_status_has_a_recheck_time(name):
    evidence = Evidence(**CASES[name][0])
    now = resolve_status(evidence, NOW)

    until = now.recheck_at - 1 if now.recheck_at else NOW * 1000

    assert resolve_status(evidence, until).status == now.status
