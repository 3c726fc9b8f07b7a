"""From the outbox to the platform: pacing, retries, parking and dead letters."""
