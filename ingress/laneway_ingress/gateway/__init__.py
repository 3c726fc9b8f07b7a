"""The gateway protocol's server: tokens, dispatch, `POST /rpc/<method>`, the WebSocket, and events of runs."""
