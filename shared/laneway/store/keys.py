"""Every Redis key, with its type and lifetime. Scripts write `K.name`, which the loader replaces with the key."""

FORMAT = 1
"""The version of the stored format. Sessions, queued items and parcels carry the one that wrote them."""

SHARED = {
    "sessions": "zset: session -> last activity",
    "lanes": "hash: lane -> slots taken",
    "leases": "hash: job -> fencing token of the worker that runs it",
    "aborted": "hash: session -> token of the turn that was told to stop and has not yet",
    "awake": "flag: a wake-up is out, and no worker has claimed since",
    "pulse": "string: when any worker last claimed or renewed",
    "workers": "hash: worker -> its last report; stale ones are swept",
    "marks": "hash: conversation -> progress of its outbox's first parcel",
    "parked": "set of conversations whose outbox waits",
    "dead": "stream of dead letters, bounded by limits.deadLetters",
    "traces": "stream of trace records, bounded by traces.maxRecords and traces.keep",
    "totals": "hash: fleet-wide counters; the fields come from lanes, channels and models",
    "quotas": "hash: provider -> its last quota",
}

BY_NAME = {
    "queue": "zset by kind of job, arq's queue: job -> when it is due, or when its lease ends",
    "waiting": "zset by lane: session -> since when it waits for a slot",
    "session": "hash by session: its id, address, settings, token counts and the state of its turn",
    "past": "list by session: the ids that it had before each reset",
    "transcript": "list by session id: messages; kept until deleted or pruned",
    "state": "string by session id: the agent's own JSON",
    "buffer": "hash by session: sender and conversation -> the item being debounced",
    "inbox": "list by session: items that wait for a turn, bounded by the queue's cap",
    "taken": "list by session: the items of the running turn, until its result is stored",
    "journal": "hash by session: the running turn's checkpoints",
    "pending": "list by session: group messages that started no run; bounded, expires",
    "context": "list by session: the pending messages that the running turn was given",
    "children": "set by session: its unfinished sub-agents",
    "outbox": "list by conversation: parcels to send, in order",
    "seen": "string by message: the dedupe key; expires",
    "sender": "counter by sender: messages in this minute; expires",
    "receipt": "hash by API call: what became of it; expires",
    "guesses": "hash by address: digest of a wrong gateway token -> its tries; expires",
    "lockout": "flag by address: it tried too many wrong tokens; expires",
    "pairing": "hash by account: sender -> pending request; three at most, expires",
    "paired": "set by account: approved senders",
    "rate": "zset by bucket: the latest requests -> when the platform counted them; expires",
    "ticket": "string by bucket: the next free place in its line; expires",
    "cooldown": "flag by bucket: the platform told us to wait; expires",
    "budget": "hash by UTC day: tokens by agent and sender; expires",
    "bridge": "hash by account: the ingress that owns its bridge, and its state; expires",
    "position": "string by account: where its bridge resumes",
    "tick": "flag by cron job and time: this tick is taken; expires",
}

CHANNELS = {
    "signals": "to workers: `wake`, `abort <token>`, `watch <session>`. They only hurry what is stored",
    "receipts": "to ingress: the id of a receipt that changed",
    "events": "to ingress: events of all runs. With `:<session>` appended, those of one session",
}


def key_table(prefix: str) -> dict[str, str]:
    """Each name's key, or the start of its keys."""
    table = {name: prefix + name for name in SHARED | CHANNELS} | {name: f"{prefix}{name}:" for name in BY_NAME}
    return table | {"job_id": prefix, "job": "arq:job:"}  # a job's body, where arq keeps it, while the job exists
