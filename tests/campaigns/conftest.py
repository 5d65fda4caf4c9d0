from hashlib import sha256

import pytest


@pytest.fixture
def choose(request):
    """Shuffles a campaign's cases by --draw, and keeps the --cases of a whole campaign, else the first `quick`."""
    def chosen(cases, quick=0):
        # By hash, so that a case keeps its rank although another run's timing adds or drops a few.
        cases = sorted(cases, key=lambda case: sha256(f"{request.config.getoption('draw')} {case}".encode()).digest())
        if not request.config.getoption("campaigns"):
            return cases[:quick]
        return cases[slice(*(int(end) if end else None for end in request.config.getoption("cases").split(":")))]
    return chosen
