#!/usr/bin/env bash
# Makes dist/tidemark-VERSION.tar.xz from a finished build. It unpacks anywhere and holds the tests and benchmarks too.
set -euo pipefail
cd "$(dirname "$0")/.."

build=${1:-build}
name=tidemark-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

cmake/stage.py "$build" "$staging/$name"

mkdir -p dist
tar --create --directory="$staging" --owner=0 --group=0 --sort=name "$name" | xz -2 --threads=0 >"dist/$name.partial"
mv "dist/$name.partial" "dist/$name.tar.xz"
echo "dist/$name.tar.xz"
