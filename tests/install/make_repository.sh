#!/usr/bin/env bash
# Commits the named parts of the working tree to a new repository, to be fetched by its URL.
# Usage: make_repository.sh FOLDER PATH...
set -euo pipefail

folder=$1
shift
git init --quiet --initial-branch main "$folder"
(cd "$(dirname "$0")/../.." && cp -r --parents "$@" "$folder")
git -C "$folder" add --all
git -C "$folder" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false \
  commit --quiet --message "The working tree"
