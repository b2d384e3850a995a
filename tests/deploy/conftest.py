import os
import shutil

import pytest


@pytest.fixture(scope="session")
def need():
    """Skips a test that lacks a program. In CI, that is a failure."""

    def check(*programs):
        if missing := [name for name in programs if not shutil.which(name)]:
            reason = f"This test needs {', '.join(missing)}: run tests/deploy/install-tools."
            (pytest.fail if os.environ.get("LEAFWATCH_TEST_REQUIRE_KAFKA") else pytest.skip)(reason)

    return check
