#!/usr/bin/env bash
# Installs the named groups of environment.yml into .env/build, without root. The group `cuda` also
# links CUDA as .env/cuda, and `npp` adds to that. The group `peers` is tests/bench/requirements.txt,
# and goes into .env/peers. The group `triton` needs `peers`, and goes into .env/triton.
# Usage: scripts/environment.sh GROUP...
set -euo pipefail
cd "$(dirname "$0")/.."

readonly micromamba_release=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0

package_manager() {
  command -v micromamba || command -v mamba || command -v conda || {
    local platform=linux-64
    [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
    if [[ ! -x .env/micromamba ]]; then
      mkdir -p .env
      curl -fsSL -o .env/micromamba.part "$micromamba_release/micromamba-$platform" || return
      install .env/micromamba.part .env/micromamba && rm .env/micromamba.part
    fi
    echo .env/micromamba
  }
}

conda_install() {
  local prefix=$PWD/$1 verb=create manager
  shift
  manager=$(package_manager)
  [[ ! -d $prefix/conda-meta ]] || verb=install
  MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$PWD/.env/cache} \
    "$manager" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

install_groups() {
  local installed=.env/build/gridsnip-packages.txt groups wanted packages
  # Groups installed before are asked for again, so that the solver keeps their pins.
  groups=" $* $(cut -d' ' -f2 "$installed" 2>/dev/null | xargs || true) "
  wanted=$(awk -v groups="$groups" \
    '$1 == "-" && $3 == "#" && index(groups, " " $4 " ") { print $2, $4 }' environment.yml)
  [[ $wanted != "$(cat "$installed" 2>/dev/null)" ]] || return 0
  mapfile -t packages < <(cut -d' ' -f1 <<<"$wanted")
  echo "Installing packages into .env/build"
  conda_install .env/build "${packages[@]}"
  echo "$wanted" >"$installed"
}

# From NVIDIA's wheels, because conda-forge's nvcc is too old for this GCC.
install_cuda() {
  local wanted="cuda-toolkit[$1]==13.5.1" library
  ! grep -qsFx "$wanted" .env/cuda/gridsnip-packages.txt || return 0
  echo "Installing $wanted into .env/cuda"
  .env/build/bin/python -m pip install --quiet --root-user-action=ignore "$wanted"
  ln -sfnr .env/build/lib/python3.12/site-packages/nvidia/cu13 .env/cuda
  # A wheel cannot hold the links by which a linker finds its libraries.
  for library in .env/cuda/lib/*.so.*; do ln -sf "${library##*/}" "${library%.so.*}.so"; done
  echo "$wanted" >>.env/cuda/gridsnip-packages.txt
}

install_peers() {
  local installed=.env/peers/gridsnip-packages.txt wanted=tests/bench/requirements.txt
  ! cmp -s "$wanted" "$installed" || return 0
  echo "Installing the benchmarks' peers into .env/peers"
  # The libraries are those that Open3D's wheel takes from a desktop system.
  conda_install .env/peers python=3.12 pip libegl libgl libidn2 libudev1 libusb xorg-libx11
  .env/peers/bin/python -m pip install --quiet --requirement "$wanted"
  cp "$wanted" "$installed"
}

# Only its server is used. Its dependencies would take NumPy back to version 1.
install_triton() {
  local version=0.7.0
  [[ ! -d .env/triton/nvidia_pytriton-$version.dist-info ]] || return 0
  echo "Installing Triton Inference Server into .env/triton"
  .env/peers/bin/python -m pip install --quiet --no-deps --upgrade --target .env/triton \
    "nvidia-pytriton==$version"
}

install_groups "$@"
[[ " $* " != *" cuda "* ]] || install_cuda nvcc,cudart,cccl,nvjpeg
[[ " $* " != *" npp "* ]] || install_cuda npp
[[ " $* " != *" peers "* ]] || install_peers
[[ " $* " != *" triton "* ]] || install_triton
