#!/usr/bin/env bash
# Builds the image with buildah, and checks its size, its user, its health check and its replies.
# Needs root. The server runs in a network namespace that has nothing but loopback.
# Usage: tests/deploy/image.sh [FLAG OF `buildah build`...]
set -euo pipefail
cd "$(dirname "$0")/../.."
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
readonly image=localhost/gridsnip:test most_bytes=250000000

fail() {
  echo "Failed: $*" >&2
  exit 1
}

# A list of the image's configuration, one word a line.
configured() {
  buildah inspect --type image --format "{{range .Docker.Config.$1}}{{println .}}{{end}}" "$image" |
    grep .
}

try_container() {
  local entrypoint health_check
  ip link set lo up
  container=$(buildah from --pull-never "$image")
  trap 'buildah rm "$container" >/dev/null' EXIT
  inside() { buildah run "$container" -- "$@" </dev/null; }
  mapfile -t entrypoint < <(configured Entrypoint)
  mapfile -t health_check < <(configured Healthcheck.Test | tail -n +2)

  (($(inside id -u) > 0)) || fail "it runs as root"
  [[ $(inside timeout 20 "${entrypoint[@]}" 2>&1) == *--allow-plaintext* ]] ||
    fail "it does not ask for TLS or --allow-plaintext"
  ! inside "${health_check[@]}" 2>/dev/null || fail "it is healthy with no server"

  coproc server { inside timeout 300 "${entrypoint[@]}" --allow-plaintext; }
  local job=$server_PID ready
  read -r ready <&"${server[0]}"
  echo "$ready"
  [[ $ready =~ \(pid\ ([0-9]+)\) ]] || fail "the server did not start"
  server_pid=${BASH_REMATCH[1]}
  trap 'kill "$server_pid" 2>/dev/null || true; buildah rm "$container" >/dev/null' EXIT
  inside "${health_check[@]}" || fail "its health check does not pass"
  inside gridsnip-load --scenario pages-jpeg,sparse --clients 1 --requests 4 --verify-every 1
  kill "$server_pid"
  wait "$job" || fail "SIGTERM did not end it with status 0"
}

if [[ ${1:-} == --try-container ]]; then
  try_container
  exit
fi

# OCI's format has no health checks.
buildah build --format docker --file deploy/Dockerfile --tag "$image" "$@" .
archive=$(mktemp)
trap 'rm "$archive"' EXIT
buildah push --quiet "$image" "docker-archive:$archive"
bytes=$(stat --format %s "$archive")
((bytes < most_bytes)) || fail "the image has $bytes bytes"
unshare --net tests/deploy/image.sh --try-container
echo "Passed: $image has $((bytes / 1000000)) MB, uncompressed"
