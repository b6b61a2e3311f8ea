#!/usr/bin/env bash
# Usage: keep_licences.sh ENVIRONMENT. Copies each package's licences to ENVIRONMENT/licences/NAME,
# for cmake/Bundle.cmake. Conda leaves them in its cache, which may be emptied at any time.
set -euo pipefail
cd "$1"

for record in conda-meta/*.json; do
  name=$(basename "${record%-*-*}")
  unpacked=$(sed -n 's/.*"extracted_package_dir": *"\([^"]*\)".*/\1/p' "$record")
  [[ -d $unpacked/info/licenses ]] || continue
  mkdir -p "licences/$name"
  cp -RL "$unpacked/info/licenses/." "licences/$name"
done

# GCC's libraries come with their exception, but not with the licence that it is an exception to.
for name in libgcc libgomp libstdcxx; do
  mkdir -p "licences/$name"
  cp share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION licences/binutils_impl_*/COPYING3 \
    "licences/$name" || echo "warning: a package would lack the licence of $name" >&2
done
