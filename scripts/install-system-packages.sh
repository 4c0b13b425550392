#!/bin/sh
# Installs whichever Debian packages are missing: a compiler for sfepy, and what Qt and VTK draw with.
set -eu
command -v dpkg-query >/dev/null || exit 0

wanted="gcc g++ xvfb xauth libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-0 libdbus-1-3
  libfontconfig1 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1
  libxcb-randr0 libxcb-render-util0 libxcb-shape0 libxcb-util1 libxcb-xkb1 fonts-dejavu-core"
# The system's own Python comes without these two.
"${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null || wanted="$wanted python3-venv"
"${PYTHON:-python3}" -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' \
  2>/dev/null || wanted="$wanted python3-dev"
# The tests of the CalculiX export skip without it, which CI must not.
[ -z "${CI:-}" ] || wanted="$wanted calculix-ccx"

missing=""
for package in $wanted; do
  # Newer releases add t64 to the names of some libraries.
  dpkg-query -W -f '${Status}\n' "$package" "${package}t64" 2>/dev/null | grep -q 'ok installed' ||
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing"
as_root=""
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
