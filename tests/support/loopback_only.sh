#!/usr/bin/env bash
# Run a command in a network namespace that has only loopback (Linux, with iproute2).
# Usage: loopback_only.sh .venv/bin/pytest -m real_agents
set -euo pipefail
flags=--net
[ "$(id -u)" = 0 ] || flags="--net --map-root-user"
exec unshare $flags sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' sh "$@"
