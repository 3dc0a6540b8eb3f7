import shutil

import pytest

from sessionyard.team.environment import missing_packages
from tests.support.yard import require


@pytest.fixture(scope="session")
def lasting_cluster(tmp_path_factory):
    """One PostgreSQL, one Redis and two web processes for each of pytest's processes."""
    require(not missing_packages(), "the team extra is not installed")
    from benchmarks.team.cluster import running_cluster
    from sessionyard.team.services import postgres_programs

    found = postgres_programs() and shutil.which("redis-server")
    require(found, "PostgreSQL or Redis is not installed")
    with running_cluster(tmp_path_factory.mktemp("team")) as cluster:
        yield cluster


@pytest.fixture
def cluster(lasting_cluster):
    """Each test has new members, and what it has shared is private again afterwards."""
    logged = [web.log.stat().st_size for web in lasting_cluster.webs]
    yield lasting_cluster
    lasting_cluster.sql("DELETE FROM team_project_share; DELETE FROM team_session_share")
    lasting_cluster.sql("DELETE FROM team_app_attempt")
    for web, start in zip(lasting_cluster.webs, logged, strict=True):
        written = web.log.read_bytes()[start:].decode()
        if "Traceback" in written:
            pytest.fail(written[-3000:], pytrace=False)


@pytest.fixture
def owner(cluster):
    return cluster.member("owner")


@pytest.fixture
def teammate(cluster):
    return cluster.member("teammate")


@pytest.fixture
def simulated(cluster):
    """simulated(member, **options) joins a simulated machine, and connects it."""
    from benchmarks.team.simulated import SimulatedMachine

    machines = []

    def start(member, **options):
        machines.append(SimulatedMachine(member, **options))
        machines[-1].greet()
        return machines[-1]

    yield start
    for machine in machines:
        machine.socket.close()


@pytest.fixture
def join(yard, owner):
    """join(*options) joins the yard to the cluster, as the owner's machine."""

    def run(*options, url=owner.cluster.url):
        code = owner.secret("code")
        return yard.run("team", "join", url, "--code", code, "--name", "laptop", *options)

    return run
