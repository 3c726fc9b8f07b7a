"""The whole pipeline on a real model server, such as llama.cpp's: set LANEWAY_TEST_MODEL_URL to its `/v1`."""

import os

import pytest


@pytest.mark.opt_in("LANEWAY_TEST_MODEL_URL")
@pytest.mark.parametrize("api", ["openai-completions", "anthropic-messages"])
async def test_a_real_model_streams_an_answer_with_usage(fleet, telegram, say, shown, api):
    provider = {"baseUrl": os.environ["LANEWAY_TEST_MODEL_URL"], "api": api, "extraBody": {"temperature": 0}}
    provider["models"] = [{"id": "local", "contextWindow": 2048, "maxTokens": 120}]
    await fleet.start(
        {
            "models": {"providers": {"real": provider}},
            "agents": {"defaults": {"model": "real/local"}},
            "channels": {"telegram": telegram.config()},
        }
    )
    await say("What is the capital of France? Describe it.")
    await shown(), await fleet.idle(100)
    (turn,) = await fleet.traces("turn")
    tokens = await fleet.redis.hgetall("laneway:totals")
    print(telegram.bubbles("1001"), turn, tokens)
    assert turn["outcome"] == "ok" and "Paris" in " ".join(telegram.texts("1001"))
    assert turn["data"]["firstTokenMs"] < turn["data"]["ranMs"]
    assert int(tokens["tokens:input:real/local"]) > 0 and int(tokens["tokens:output:real/local"]) > 0
