#!/usr/bin/env bash
# Makes the pictures of the manual, beside this script. They show no folder and no machine's name.
# tutorial.png comes from the tutorial's own command, with --size 1100x700.
# page.png is part of a browser's screenshot of `tidemark report --html` on TUNE.
set -euo pipefail

if [[ $# -ne 5 ]]; then
  cat >&2 <<'USAGE'
usage: make.sh DEMO TUNE TRACE FAULTS RUN

  DEMO     from tidemark demo --limit 90MiB --record DEMO
  TUNE     from tidemark run --record TUNE, on a PyTorch fine-tune that keeps each step's outputs
  TRACE    from tidemark replay benchmarks/traces/gpt2_train_varlen.csv.zst --record TRACE
  FAULTS   from TIDEMARK_RECORD=FAULTS planted_faults_example
  RUN      from tidemark run --kernels --record RUN, on a few steps of ResNet-50 in NVTX ranges

TIDEMARK names the command to run; by default, the one in build/bin.
USAGE
  exit 2
fi

demo=$1 tune=$2 trace=$3 faults=$4 run=$5
here=$(dirname "$0")

picture() {
  local screen=$1 recording=$2
  "${TIDEMARK:-$here/../../build/bin/tidemark}" view "$recording" --screen "$screen" --scale 1.25 \
    --screenshot "$here/${name:-$screen}.png" "${@:3}"
}

picture overview "$tune"
picture timeline "$tune"
picture map "$trace"
picture allocations "$tune"
picture caches "$demo"
picture locality "$faults"
picture calls "$demo"
picture leaks "$tune"
name=run picture timeline "$run"
