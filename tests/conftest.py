import os

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    LANGSMITH_TRACING="false",
    FASTMCP_CHECK_FOR_UPDATES="off",
    FASTMCP_TELEMETRY_MODE="off",
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(params=["call", "acall on asyncio", "acall on trio"])
def call(request):
    """`call(tool, ...)` through each entry point."""
    import anyio

    def through(target, *args, **options):
        if request.param == "call":
            return target.call(*args, **options)
        return anyio.run(lambda: target.acall(*args, **options), backend=request.param.split()[-1])

    return through
