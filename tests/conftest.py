import os

import pytest
from hypothesis import HealthCheck, settings

from support import Project

pytest_plugins = ["pytester"]
os.environ.update(DVC_NO_ANALYTICS="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_"))]:
    del os.environ[name]  # no test may use a real key
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time, and all processes must give a test one name."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("BENCHLOCK_CACHE", str(cache))
    monkeypatch.delenv("BENCHLOCK_MIRROR", raising=False)
    monkeypatch.delenv("BENCHLOCK_LOCKED", raising=False)
    return cache


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tiny_models import TinyModels

    return TinyModels(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def tokenizer_files(tmp_path_factory):
    from tokenizer_kinds import tokenizer_files

    return tokenizer_files(tmp_path_factory.mktemp("tokenizers"))
