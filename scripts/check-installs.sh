#!/bin/sh
# Installs the last commit as a wheel and from a git URL, and runs each job away from the checkout.
set -eu
unset PYTHONPATH
repository=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$repository" clone

check() {
  mkdir "$1" && cd "$1"
  python3 -m venv env
  env/bin/pip install --quiet --upgrade pip
  if [ "$1" = wheel ]; then
    env/bin/pip wheel --quiet --no-deps ../clone
    source="$(ls deform_studio-*.whl)[fem]"
  else
    source="deform-studio[fem] @ git+file://$work/clone"
  fi
  env/bin/pip install --quiet --constraint ../clone/constraints.txt \
    --build-constraint ../clone/resources/sfepy-build.txt "$source"
  env/bin/python -c 'import deform_studio as ds
from deform_studio.geometry.procedural import make_shape
ds.write("part.stl", make_shape("bracket", 4))'
  studio=env/bin/deform-studio
  $studio info part.stl
  $studio convert part.stl part.ply
  $studio predict part.ply --task densify --count 2000 --out dense.ply
  $studio mesh part.stl --detail coarse --out solid.vtu
  $studio solve solid.vtu --unit m --material steel --out result.vtu
  $studio embed part.stl --out features.npy
  $studio --train deformpic --steps 1 --set procedural=2 --set validation_size=1 --out run
  xvfb-run -a $studio demo
  echo "The $1 install works."
}

(check wheel)
(check git)
