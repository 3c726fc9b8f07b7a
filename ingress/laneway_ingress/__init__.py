"""The stateless side: webhooks, bridges, admission, the gateway protocol and the console."""
