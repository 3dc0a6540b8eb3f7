"""What an owner shows the team: a tree of sessions, or a project."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Count, Max

from sessions_app.core.errors import Conflict, NotFound
from sessions_app.core.event_types import EventType
from team_app.models import Machine, ProjectShare, SessionShare, StoredSession
from team_app.server import events, machines, schema
from team_app.server.events import Audience


@dataclass
class OwnProject:
    path: str
    name: str
    sessions: int = 0
    updated_at: int = 0
    shared_from: list[str] = field(default_factory=list)  # machines, by name
    private_on: list[str] = field(default_factory=list)


def projects_of(owner_id: int) -> list[OwnProject]:
    """The last used first."""
    shares = {
        (share.machine_id, share.scope): share
        for share in ProjectShare.objects.filter(machine__owner=owner_id).select_related("machine")
    }
    unused, projects = dict(shares), dict[str, OwnProject]()
    roots = StoredSession.objects.filter(machine__owner=owner_id, depth=0).exclude(scope="")
    groups = roots.values_list("project_path", "project", "machine", "machine__name", "scope")
    for path, name, machine_id, machine, scope, count, last in groups.annotate(
        Count("row"), Max("updated_at")
    ):
        project = projects.setdefault(path, OwnProject(path, name))
        project.sessions += count
        project.updated_at = max(project.updated_at, last)
        is_shared = (machine_id, scope) in shares
        (project.shared_from if is_shared else project.private_on).append(machine)
        unused.pop((machine_id, scope), None)
    for share in unused.values():
        project = projects.setdefault(share.path, OwnProject(share.path, share.path.split("/")[-1]))
        project.shared_from.append(share.machine.name)
    return sorted(projects.values(), key=lambda project: -project.updated_at)


def is_shared_by_project(session: StoredSession) -> bool:
    return ProjectShare.objects.filter(machine=session.machine_id, scope=session.scope).exists()


def share_session(root: StoredSession, shared: bool) -> None:
    with transaction.atomic():
        machine = machines.locked(root.machine_id)
        tree = StoredSession.objects.filter(root_id=root.id)
        if machine is None or not tree.exists():
            raise NotFound("This session has just been deleted.")
        if not shared and is_shared_by_project(root):
            raise Conflict("Its whole project is shared. Stop sharing that on the Team page.")
        with _announcing(list(tree.only("id", "root_id")), machine.owner_id):
            if shared:
                SessionShare.objects.get_or_create(session=root)
            else:
                SessionShare.objects.filter(session=root).delete()


@transaction.atomic
def share_project(owner_id: int, path: str, shared: bool) -> None:
    """From each of the owner's machines that has it now. A later machine starts private."""
    owned = Machine.objects.filter(owner=owner_id).order_by("id")
    locked = list(owned.select_for_update(no_key=True))
    own = StoredSession.objects.filter(machine__in=locked).exclude(scope="")
    places = set(own.filter(project_path=path).values_list("machine", "scope").distinct())
    shares = ProjectShare.objects.filter(machine__in=locked)
    places |= set(shares.filter(path=path).values_list("machine", "scope"))
    if not places:
        raise NotFound(f"You have no project {path!r} on this server.")
    scopes = {scope for _, scope in places}  # each is salted by its machine
    with _announcing(list(own.filter(scope__in=scopes).only("id", "root_id")), owner_id):
        if shared:
            new = [ProjectShare(machine_id=at, scope=scope, path=path) for at, scope in places]
            ProjectShare.objects.bulk_create(new, ignore_conflicts=True)
        else:
            shares.filter(scope__in=scopes).delete()


@contextmanager
def _announcing(sessions: list[StoredSession], owner_id: int) -> Iterator[None]:
    """To a teammate, a session that is no longer shared is deleted."""
    ids = [each.id for each in sessions]
    before = schema.shared_ids(ids)
    yield
    hidden = before - schema.shared_ids(ids)
    events.record(
        events.about(each, EventType.SESSION_DELETED, {}, Audience.OTHERS, owner_id)
        if each.id in hidden
        else events.about(each, EventType.SESSION_UPDATED)
        for each in sessions
    )
