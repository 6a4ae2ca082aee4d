#!/usr/bin/env bash
# What `./dev demo` runs: the demo, recorded, and then the viewer, or the report where there is no display.
set -euo pipefail

recording=build/demo.tidemark
build/bin/tidemark demo --record "$recording" "$@"

if [[ -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]]; then
  exec build/bin/tidemark view "$recording"
fi

echo
build/bin/tidemark report "$recording"
cat <<HINT

There is no display here. To see more:
  build/bin/tidemark view $recording --screenshot demo.png --screen timeline
  build/bin/tidemark demo --steps 100000 &    # then attach with: build/bin/tidemark top
Any program allows that with TIDEMARK_ATTACH=on. docs/recording.md shows how to watch one over SSH.
HINT
