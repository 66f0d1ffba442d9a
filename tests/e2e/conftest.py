import pytest

pytest.register_assert_rewrite("harness")

from harness import Project  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests that need python-all.txt")


def pytest_runtest_setup(item):
    if item.get_closest_marker("heavy") and not item.config.getoption("heavy"):
        pytest.skip("runs with scripts/test --all")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    made = Project(folder)
    yield made
    for command in made.started:
        command.kill()
