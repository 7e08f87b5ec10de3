from functools import cache

import pytest

import wfa2formal as w2f
from tests.loops import worlds
from wfa2formal.loops import session


@pytest.fixture(scope="package")
def corridor(tmp_path_factory):
    """Ask about the corridor. Storm builds it only once."""
    path = tmp_path_factory.mktemp("corridor") / "corridor.prism"
    path.write_text(worlds.CORRIDOR, encoding="utf-8")
    built = session.read_environment(path, {"slip": worlds.SLIP}, 60)
    policy = cache(worlds.policy)

    def ask(network, queries, **options):
        network = policy(network)[0] if isinstance(network, str) else network
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(session, "read_environment", lambda *_: built)
            patch.setattr(session, "ROLLOUT_STEPS", 10_000)
            return w2f.closed_loop(network, path, queries, **options)

    return ask
