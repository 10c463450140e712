#!/usr/bin/env bash
# Takes the tests and the benchmarks to a GPU host that has no network.
#
#   gpu_host.sh pack BUILD BENCH_BUILD ARCHIVE   `make gpu-bundle` does this
#   gpu_host.sh run [STEP...]                    from the unpacked archive; all steps by default
#
# Steps: test, torch, sanitize, soak, bench, service. The host needs a driver, compute-sanitizer for
# sanitize, NPP for bench, and the Python packages of tests/bench/requirements.txt for torch, bench
# and service. Those last two take more flags from BENCH_FLAGS. The soak lasts SOAK_SECONDS, or 120.
set -euo pipefail

pack() {
  local build=$1 bench_build=$2 archive=$3 root program
  stage=$(mktemp -d)
  trap 'rm -r "$stage"' EXIT
  root=$stage/gridsnip-gpu
  mkdir -p "$root"/{bin,lib,tests} "$(dirname "$archive")"
  # Programs that link libtorch stay behind, as it is too large; tests/torch covers the same ground.
  for program in "$build"/bin/*; do
    [[ $(ldd "$program") == *libtorch* ]] || cp "$program" "$root/bin"
  done
  cp -r "$bench_build"/lib/{*.so,gridsnip_torch} "$build/lib/bench_protocols.binpb" "$root/lib"
  ldd "$root"/bin/* | awk -v own="$PWD/.env/" 'index($3, own) == 1 { print $3 }' |
    xargs realpath -s | sort -u | xargs cp -L -t "$root/lib"
  strip "$root"/bin/*
  cp -r tests/bench tests/torch "$root/tests"
  cp -r --parents client/python/gridsnip "$root"
  cp "$0" "$root"
  [[ -z ${GRIDSNIP_TEST_DATA:-} ]] || cp -rL "$GRIDSNIP_TEST_DATA" "$root/data"
  tar -C "$stage" --exclude __pycache__ -c gridsnip-gpu | xz -T0 -2 >"$archive"
  echo "Wrote $archive. On the host: tar xf ${archive##*/} && gridsnip-gpu/gpu_host.sh run"
}

step_test() {
  local program
  for program in bin/*_test; do
    echo "== $program"
    "$program" --gtest_brief=1 || return
  done
}

step_torch() {
  GRIDSNIP_TORCH_LIBRARY=lib/libgridsnip_torch.so python3 -m pytest -q -rs tests/torch
}

step_sanitize() {
  local sanitizer="compute-sanitizer --error-exitcode 1"
  $sanitizer bin/kernels_test --gtest_brief=1 --gtest_filter='*/CUDA' &&
    $sanitizer --tool racecheck bin/kernels_test --gtest_brief=1 --gtest_filter='*EveryKernel*/CUDA' &&
    GRIDSNIP_SERVER_WRAPPER=$sanitizer bin/e2e_test --gtest_brief=1 \
      --gtest_filter="$(printf '*%s*/cuda:' Photos KeepTheirBits Backward DenseConv Inverse BitForBit)"
}

step_soak() {
  bin/gridsnip-soak --device cuda --rate 400 --seconds "${SOAK_SECONDS:-120}"
}

# xargs splits the flags as a shell would, so that they may have quotes.
benchmark() {
  xargs python3 "$@" --devices cuda --out bench.json <<<"${BENCH_FLAGS:-}"
}

step_bench() {
  benchmark tests/bench/main.py --libraries lib
}

step_service() {
  benchmark tests/bench/service/main.py --build . --seconds 0.5
}

run() {
  local step failed=
  cd "$(dirname "$0")"
  export LD_LIBRARY_PATH=$PWD/lib:${LD_LIBRARY_PATH:-}:/usr/local/cuda/lib64
  [[ ! -d data ]] || export GRIDSNIP_TEST_DATA=$PWD/data
  # Without a GPU its tests would skip, and the run would pass.
  nvidia-smi --list-gpus
  (($# > 0)) || set -- test torch sanitize soak bench service
  for step; do
    "step_$step" || failed+=" $step"
  done
  if [[ -n $failed ]]; then
    echo "Failed:$failed"
    exit 1
  fi
  echo "Passed: $*"
}

case ${1:-} in
  pack | run) "$@" ;;
  *)
    sed -n '2,/^set/s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac
