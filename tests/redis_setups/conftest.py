import contextlib

import pytest

from tests.redis_setups.support import Servers


@pytest.fixture
async def servers(tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        yield Servers(tmp_path, stack)
