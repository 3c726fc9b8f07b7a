#!/bin/sh
# Writes a snapshot of the running Redis to standard output. Run it in Redis's data folder. Arguments go to redis-cli.
set -eu
file=$(mktemp ./backup.XXXXXX)
trap 'rm -f "$file"' EXIT
# Not `--rdb -`: in a pipe, the transfer's end mark stays on the snapshot, and Redis would refuse to restore it.
redis-cli "$@" --rdb "$file" >&2
redis-check-rdb "$file" >&2
cat "$file"
