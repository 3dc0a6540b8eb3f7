#!/usr/bin/env bash
# Install the pinned agents that CI leaves out into DIR/further, with links in DIR/further/bin.
# Mistral Vibe needs Python 3.12 or newer: set VIBE_PYTHON if that is not python3.12.
# Usage: install_further_agents.sh DIR
set -euo pipefail
dir=${1:?usage: install_further_agents.sh DIR}
mkdir -p "$dir/further"
cd "$dir/further"
cat > package.json <<'JSON'
{
  "private": true,
  "dependencies": {
    "@github/copilot": "1.0.102",
    "@kilocode/cli": "7.7.7"
  },
  "optionalDependencies": {
    "@aaif/goose-binary-darwin-arm64": "1.52.0",
    "@aaif/goose-binary-darwin-x64": "1.52.0",
    "@aaif/goose-binary-linux-arm64": "1.52.0",
    "@aaif/goose-binary-linux-x64": "1.52.0"
  }
}
JSON
npm install --no-audit --no-fund --loglevel=error
"${VIBE_PYTHON:-python3.12}" -m venv vibe
vibe/bin/pip install --quiet --disable-pip-version-check mistral-vibe==3.0.2
mkdir -p bin
for program in node_modules/.bin/{copilot,kilo} node_modules/@aaif/*/bin/goose vibe/bin/vibe{,-acp}; do
  test -x "$program" || { echo "missing: $program" >&2; exit 1; }
  ln -sf "../$program" bin/
done
echo "installed in $dir/further/bin"
