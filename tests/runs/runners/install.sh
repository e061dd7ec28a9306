#!/bin/sh
# Install the vendors' CLIs into .tools/. Needs Node 26.
set -eu
tools=$(cd "$(dirname "$0")/../../.." && pwd)/.tools
mkdir -p "$tools"
echo '*' >"$tools/.gitignore"

npm install --prefix "$tools/runners" --ignore-scripts --no-audit --no-fund --save-exact \
  @anthropic-ai/claude-code@2.1.361 @openai/codex@0.182.0 @letta-ai/letta-code@0.34.98
# Until this has run, `claude` is a placeholder that exits 126.
node "$tools/runners/node_modules/@anthropic-ai/claude-code/install.cjs"
# jail.sh puts only this directory and the system directories on PATH.
ln -sf "$(node --print process.execPath)" "$tools/runners/node_modules/.bin/node"
