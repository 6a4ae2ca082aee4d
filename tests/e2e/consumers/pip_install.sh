#!/usr/bin/env bash
# Installs the repository with pip in a fresh virtual environment, and checks what that gives and the wheel's tag.
set -euo pipefail
source "$(dirname "$0")/helpers.sh"
checkout=$1 toolchain=$2 pixi=$3

# pip builds in a clone at a random path, where the toolchain would be installed again and ccache would match nothing.
# So ./dev is given a pixi that sees the clone at the checkout's path, with the checkout's toolchain inside it. The
# build still starts from nothing, but its commands are the ones whose results ccache has.
mkdir in_the_checkouts_place
cat >in_the_checkouts_place/pixi <<SCRIPT
#!/usr/bin/env -S unshare --map-root-user --mount bash -e
cp ${checkout@Q}/pixi.lock .
mkdir .pixi
mount --bind ${checkout@Q}/.pixi .pixi
mount --rbind . ${checkout@Q}
cd ${checkout@Q}
exec ${pixi@Q} "\$@"
SCRIPT
chmod +x in_the_checkouts_place/pixi

echo "pip install, from a git URL"
passes "$toolchain/bin/python" -m venv venv
# Given a commit, pip keeps the wheel in its cache.
passes env PATH="$PWD/in_the_checkouts_place:$PATH" CCACHE_STATSLOG="$PWD/compiled" \
  venv/bin/pip install --no-index --cache-dir wheels "git+file://$PWD/source@$(git -C source rev-parse HEAD)"
echo "  ($(grep --count '_cache_hit$' compiled) of $(grep --count '^#' compiled) objects came from ccache)"
fails grep --extended-regexp "^# ($checkout/|\.\./)?(build/)?(ops|tests|benchmarks|examples)/" compiled

passes venv/bin/python source/examples/python/find_a_leak.py leak.tidemark
passes venv/bin/tidemark report leak.tidemark
says 'leak .* loss step/forward'
passes venv/bin/tidemark view leak.tidemark --screenshot leak.png
is_picture leak.png

wheel=$(find wheels -name 'tidemark-*.whl')
tag=$(basename "${wheel##*-}" .whl)
passes "$toolchain/bin/auditwheel" show "$wheel"
says "is consistent with the following platform tag: \"$tag\""
