#!/usr/bin/env bash
# Installs the operators with pip from a git URL, and runs their tests on that installation.
# Usage: wheel.sh PYTHON [PIP_FLAG...], where that Python has PyTorch, torchvision and pytest.
set -euo pipefail

here=$(realpath "$(dirname "$0")")
python=$1
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$here/make_repository.sh" "$work/repository" CMakeLists.txt LICENSE cmake core kernels
"$python" -m pip install --no-deps --target "$work/site" "$@" \
  "git+file://$work/repository#subdirectory=kernels/torch/python"
env -u GRIDSNIP_TORCH_LIBRARY PYTHONPATH="$work/site" "$python" -m pytest -q "$here/../torch"
