import random

from laneway.channels.outcomes import NotNow
from laneway.config.load import settings_from
from laneway_workers.delivery.courier import _waits
from tests.config.support import telegram


def waits_ms(retry, count):
    waits = _waits(settings_from(telegram(retry=retry)).accounts["telegram", "default"].settings.retry)
    next(waits)
    return [round(waits.send(NotNow("429", cause="rate_limit")) * 1000) for _ in range(count)]


def test_waits_double_up_to_the_longest():
    assert waits_ms({"minDelayMs": 100, "maxDelayMs": 500, "jitter": 0}, 5) == [100, 200, 400, 500, 500]


def test_the_default_jitter_is_a_tenth_either_way():
    random.seed(1)
    firsts = [waits_ms({}, 1)[0] for _ in range(20)]
    assert 360 <= min(firsts) < 400 < max(firsts) <= 440
