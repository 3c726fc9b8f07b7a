"""A LangGraph graph. Install `langgraph` and `langchain-openai`, then run `laneway up langgraph_agent:agent`."""

import os
from collections.abc import AsyncIterator

from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import laneway

MODEL = os.environ.get("MODEL", "gpt-6.1-terra")


def count_letters(word: str) -> int:
    """The number of letters in a word."""
    return len(word)


model = ChatOpenAI(model=MODEL, stream_usage=True).bind_tools([count_letters])


async def think(state: MessagesState) -> MessagesState:
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = (
    StateGraph(MessagesState)
    .add_node("think", think)
    .add_node("tools", ToolNode([count_letters]))
    .add_edge(START, "think")
    .add_conditional_edges("think", tools_condition)
    .add_edge("tools", "think")
    .compile()
)


async def agent(turn: laneway.Turn) -> AsyncIterator[laneway.Event]:
    # The transcript is the memory, so any worker can take the turn and the graph needs no checkpointer.
    history = [
        HumanMessage(m.body) if m.role == "user" else AIMessage(m.text) for m in turn.history if m.role != "tool"
    ]
    async for message, _ in graph.astream({"messages": [*history, HumanMessage(turn.body)]}, stream_mode="messages"):
        if not isinstance(message, AIMessage):
            yield laneway.TextEnd()
            continue
        yield str(message.text)
        if usage := message.usage_metadata:
            cached = usage.get("input_token_details", {}).get("cache_read") or 0
            yield laneway.Usage("openai", MODEL, usage["input_tokens"] - cached, usage["output_tokens"], cached)
