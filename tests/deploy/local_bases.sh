#!/usr/bin/env bash
# For a machine that cannot pull images: makes stand-ins for the Dockerfile's bases with
# debootstrap, named localhost/gridsnip-runtime-base and localhost/gridsnip-build-base. Needs root.
set -euo pipefail
export STORAGE_DRIVER=vfs

container=$(buildah from scratch)
trap 'buildah rm "$container" >/dev/null' EXIT
root=$(buildah mount "$container")
debootstrap --variant=minbase trixie "$root"
# Debian's slim images have none of these either.
rm -r "$root"/{dev,usr/share/{doc,info,locale,man},var/cache/apt,var/lib/apt/lists}/*
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$container"
buildah commit --quiet --format docker "$container" localhost/gridsnip-runtime-base

# Such a machine cannot download micromamba either, and may trust a mirror's own authority.
cp "$(command -v micromamba)" "$root/usr/local/bin"
cp -r /usr/local/share/ca-certificates "$root/usr/local/share"
buildah config --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$container"
buildah commit --quiet --format docker "$container" localhost/gridsnip-build-base
