import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside scripts, transcripts and dialogs, which is not part of the project."""
    named = os.environ.get("RASP_ELIZA_DATA")
    folder = Path(named) if named else Path(__file__).parents[2] / "shared"
    if not (folder / "eliza").is_dir():
        if named:
            pytest.fail(f"RASP_ELIZA_DATA names {folder}, which holds no reference data")
        pytest.skip("no reference data: set RASP_ELIZA_DATA to its folder")
    return folder.resolve()


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RASP_ELIZA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
