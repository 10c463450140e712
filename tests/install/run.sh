#!/usr/bin/env bash
# Unpacks a build's archive into a temporary folder, then builds and runs project/ against each
# named part. The part `fetched` is the client, through FetchContent.
# Usage: run.sh BUILD PART...
set -euo pipefail

cmake=${CMAKE:-cmake}
cpack=${CPACK:-cpack}
here=$(dirname "$0")
build=$1
shift
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server"; rm -rf "$work"' EXIT

# Hidden from each part, whose user need not have them.
declare -A unneeded=(
  [client]="hwy TBB CUDAToolkit Libtorch"
  [fetched]="hwy TBB CUDAToolkit Libtorch CLI11 JPEG PNG"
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

# Every library must come from the archive or from the system, and no search path may lead back.
check_programs() {
  local program
  for program in "$work"/prefix/bin/*; do
    if ldd "$program" | grep '=>' | grep -Ev "=> ($work/prefix|(/usr)?/lib(64)?)/" ||
      objdump -p "$program" | grep -E 'R(UN)?PATH.*[ :]/'; then
      echo "$program is not relocatable"
      exit 1
    fi
  done
  start_server
  "$work/prefix/bin/gridsnip-load" --server "$address" --scenario small --requests 8
  "$work/prefix/bin/gridsnip" sample "$here/../../examples/demo/page.png" --server "$address" \
    --quads "$here/../../examples/demo/quads.txt" --height 48 --out "$work/lines.png"
}

"$cpack" --config "$build/CPackConfig.cmake" -B "$work/archive"
mkdir "$work/prefix"
tar -xf "$work"/archive/*.tar.gz -C "$work/prefix" --strip-components 1
rm -r "$work/archive"
address=
[[ ! -d $work/prefix/bin ]] || check_programs

for part; do
  options=(-DPART="$part" -Dgridsnip_ROOT="$work/prefix")
  if [[ $part == fetched ]]; then
    "$here/make_repository.sh" "$work/repository" CMakeLists.txt client cmake core proto
    options=(-DPART=client -DREPOSITORY_URL="file://$work/repository")
  fi
  for package in ${unneeded[$part]}; do
    options+=("-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON")
  done
  "$cmake" -S "$here/project" -B "$work/$part" -C "$build/tests/install/tools.cmake" \
    -Wno-unused-cli "${options[@]}"
  "$cmake" --build "$work/$part"
  "$work/$part/my_program" "$address"
done
