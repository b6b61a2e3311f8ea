#!/usr/bin/env bash
# Usage: create_env.sh FOLDER ENVIRONMENT.yml. Creates that conda-forge environment in the folder.
set -euo pipefail

prefix=$1
root=$(cd "$(dirname "$0")/.." && pwd)
spec=$2

# No client can resume a half-made environment, and an update would keep packages that were removed.
rm -rf "$prefix"
echo "Creating the environment of $spec in $prefix" >&2

if command -v micromamba >/dev/null; then
  exec micromamba create --yes --quiet --prefix "$prefix" --file "$spec"
fi
for client in mamba conda; do
  if command -v "$client" >/dev/null; then
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      exec "$client" env create --quiet --prefix "$prefix" --file "$spec"
  fi
done

# Set by the build backend, for which pip has installed py-rattler.
[[ -z ${RATTLER_PYTHON-} ]] || exec "$RATTLER_PYTHON" "$root/tools/rattler_env.py" "$spec" "$prefix"

client=$(mktemp -d)
trap 'rm -rf "$client"' EXIT
if ! python3 -m pip install --quiet --only-binary :all: --target "$client" \
  'py-rattler==0.30.*' >/dev/null 2>&1; then
  echo "error: no conda client found; install micromamba, mamba or conda (or python3 with pip) and try again" >&2
  exit 1
fi
PYTHONPATH=$client python3 "$root/tools/rattler_env.py" "$spec" "$prefix"
