import pytest

from compiler import driver
from compiler.programs import find


@pytest.fixture(scope="session")
def sort():
    return find("sort").compile(pin=["rank"])


@pytest.fixture
def unaudited(monkeypatch):
    monkeypatch.setattr(driver, "audit", lambda *_, **__: None)
