#!/usr/bin/env bash
# Starts a server, cuts the tilted lines out of page.png, writes a picture, and stops the server.
set -euo pipefail

if (($# != 2)); then
  echo "usage: $0 BIN_DIR OUT_PNG" >&2
  exit 2
fi
bin=$1
out=$2
here=.
[[ $0 == */* ]] && here=${0%/*}

exec {log}< <(exec "$bin/gridsnip-server" --listen 127.0.0.1:0 2>&1)
server=$!
trap 'kill "$server" 2>/dev/null && wait "$server" || true' EXIT

address=
printed=
while [[ -z $address ]] && read -r -t 120 -u "$log" line; do
  printed+=$line$'\n'
  [[ $line =~ listening\ on\ ([^ ]+) ]] && address=${BASH_REMATCH[1]}
done
if [[ -z $address ]]; then
  printf 'The server did not start:\n%s' "$printed" >&2
  exit 1
fi

"$bin/gridsnip" sample "$here/page.png" --quads "$here/quads.txt" --height 48 --filter bicubic \
  --show-sources --server "$address" --out "$out"
