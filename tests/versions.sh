#!/bin/sh
# Usage: versions.sh CONDA PYTHON lowest-direct|highest [TESTS...]
# Tests a copy of the project in a new environment. "Lowest" is the lowest that has a wheel there.
set -eu
conda=$1 python=$2 resolution=$3
shift 3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$conda" create --quiet --yes --prefix "$work/env" --override-channels --channel conda-forge \
    "python=$python" pip
mkdir "$work/project"
git ls-files --cached --others --exclude-standard | tar -c --ignore-failed-read -T - | tar -x -C "$work/project"
[ ! -d ../shared ] || ln -s "$(cd ../shared && pwd)" "$work/shared"
cd "$work/project"
PATH="$work/env/bin:$PATH"
pip install --quiet uv
[ "$python" = 3.11 ] || from_source="--no-binary scikit-network"  # it has no wheel for 3.14
uv pip install --quiet --python "$work/env/bin/python" --resolution "$resolution" --only-binary :all: \
    --no-binary pyquant-stats ${from_source:-} --editable '.[test]'
uv pip list --python "$work/env/bin/python" --format freeze | tr '\n' ' '
pytest -q -n auto --ignore tests/r/live "$@"
