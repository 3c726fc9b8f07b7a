#!/bin/sh
# Makes the snapshot on standard input the data of a Redis that is stopped. Run it in Redis's data folder.
set -eu
file=$(mktemp ./restore.XXXXXX)
trap 'rm -f "$file"' EXIT
cat >"$file"
if ! redis-check-rdb "$file" >&2; then
    echo "This Redis cannot read that snapshot. Nothing was changed." >&2
    exit 1
fi

if [ -e appendonlydir ]; then
    earlier=$(mktemp -d ./before-restore.XXXXXX)
    mv appendonlydir "$earlier"
    echo "The data so far is now in $earlier. Delete it once all is well." >&2
fi
# With `appendonly yes`, Redis passes over a dump.rdb and starts empty. Under this name, it adopts the snapshot.
mv "$file" appendonly.aof
sync
