#!/usr/bin/env bash
# Installs the named groups of environment.yml into .env/build, without root.
# Usage: scripts/environment.sh GROUP...
set -euo pipefail
cd "$(dirname "$0")/.."

readonly prefix=$PWD/.env/build
readonly installed=$prefix/gridsnip-packages.txt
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

# Groups installed before are asked for again, so that the solver keeps their pins.
groups=" $* $(cut -d' ' -f2 "$installed" 2>/dev/null | xargs || true) "
wanted=$(awk -v groups="$groups" '$1 == "-" && $3 == "#" && index(groups, " " $4 " ") { print $2, $4 }' \
  environment.yml)
[[ $wanted != "$(cat "$installed" 2>/dev/null)" ]] || exit 0

manager=$(package_manager)
verb=create
[[ ! -d $prefix/conda-meta ]] || verb=install
mapfile -t packages < <(cut -d' ' -f1 <<<"$wanted")
echo "Installing packages ($*) into .env/build"
MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$PWD/.env/cache} \
  "$manager" "$verb" --yes --prefix "$prefix" --override-channels --channel conda-forge \
  "${packages[@]}"
echo "$wanted" >"$installed"
