import random

import pytest


@pytest.fixture
def choose(request):
    """Shuffles a campaign's cases by --draw, and keeps the --cases of a whole campaign, else the first `quick`."""
    def chosen(cases, quick=0):
        cases = random.Random(request.config.getoption("draw")).sample(cases, len(cases))
        if not request.config.getoption("campaigns"):
            return cases[:quick]
        return cases[slice(*(int(end) if end else None for end in request.config.getoption("cases").split(":")))]
    return chosen
