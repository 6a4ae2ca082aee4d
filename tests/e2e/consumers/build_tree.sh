#!/usr/bin/env bash
# Checks find_package on a build tree, with a program that needs all three libraries and a module of the ops.
set -euo pipefail
source "$(dirname "$0")/helpers.sh"

echo "find_package, on the build tree"
passes configure in_place -DCMAKE_PREFIX_PATH="$1" -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
passes cmake --build in_place --target planted_faults
passes in_place/planted_faults
says 'out of memory on host:0'
