#!/usr/bin/env bash
# Makes the pictures of docs/viewer.md, beside this script. They show no folder and no machine's name.
set -euo pipefail

if [[ $# -ne 3 ]]; then
  cat >&2 <<'USAGE'
usage: make.sh DEMO TRACE FAULTS

  DEMO     from tidemark demo --record DEMO
  TRACE    from tidemark replay benchmarks/traces/gpt2_train_varlen.csv.zst --record TRACE
  FAULTS   from TIDEMARK_RECORD=FAULTS planted_faults_example

TIDEMARK names the command to run; by default, the one in build/bin.
USAGE
  exit 2
fi

demo=$1 trace=$2 faults=$3
here=$(dirname "$0")

picture() {
  local screen=$1 recording=$2
  "${TIDEMARK:-$here/../../build/bin/tidemark}" view "$recording" --screen "$screen" --scale 1.25 \
    --screenshot "$here/$screen.png"
}

picture overview "$faults"
picture timeline "$demo"
picture map "$trace"
picture allocations "$demo"
picture caches "$demo"
picture locality "$faults"
picture calls "$demo"
picture leaks "$faults"
