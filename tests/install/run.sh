#!/usr/bin/env bash
# Installs a build into a temporary prefix, then builds and runs project/ against each named part.
# Usage: run.sh BUILD PART...
set -euo pipefail

cmake=${CMAKE:-cmake}
build=$1
shift
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -r "$work"' EXIT

# Hidden from each part, whose user need not have them.
declare -A unneeded=(
  [client]="hwy TBB CUDAToolkit Libtorch"
  [kernels]="Protobuf gRPC Libtorch"
  [torch]="absl Protobuf gRPC hwy TBB CUDAToolkit"
)

start_server() {
  local log line
  exec {log}< <(exec "$work/prefix/bin/gridsnip-server" --device cpu --listen 127.0.0.1:0 2>&1)
  server=$!
  until [[ ${line:-} =~ listening\ on\ ([^ ]+) ]]; do
    read -r -t 60 -u "$log" line
    echo "$line"
  done
  address=${BASH_REMATCH[1]}
}

"$cmake" --install "$build" --prefix "$work/prefix"
for part; do
  options=(-DPART="$part" -Dgridsnip_ROOT="$work/prefix")
  for package in ${unneeded[$part]}; do
    options+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
  done
  "$cmake" -S "$(dirname "$0")/project" -B "$work/$part" -C "$build/tests/install/tools.cmake" \
    --no-warn-unused-cli "${options[@]}"
  "$cmake" --build "$work/$part"
  if [[ $part == client ]]; then
    start_server
    "$work/prefix/bin/gridsnip" info --server "$address"
    "$work/prefix/bin/gridsnip-load" --server "$address" --scenario small --requests 8
    "$work/client/use" "$address"
  else
    "$work/$part/use"
  fi
done
