from tests.guarantees.conftest import say, shown, start

__all__ = ["say", "shown", "start"]
