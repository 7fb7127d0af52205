import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_make_parametrize_id(val, argname):
    # Workers must agree on the tests' names, and an archive's bytes hold the time.
    return argname if isinstance(val, bytes) else None
