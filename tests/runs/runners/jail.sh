#!/bin/sh
# Run a command with loopback as its only network, an empty environment, a scratch HOME and .tools/ on PATH.
# usage: jail.sh [NAME=value ...] command [args]
set -eu
tools=$(cd "$(dirname "$0")/../../.." && pwd)/.tools
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/home" "$scratch/tmp"
[ "$(id -u)" = 0 ] && namespace=--net || namespace="--net --map-root-user"
# shellcheck disable=SC2086
PATH=$PATH:/usr/sbin:/sbin unshare $namespace sh -c 'ip link set lo up && exec env -i "$@"' jail \
  HOME="$scratch/home" TMPDIR="$scratch/tmp" LANG=C.UTF-8 IN_RUNNER_JAIL=1 LETTA_CODE_TELEM=0 DISABLE_AUTOUPDATER=1 \
  PATH="$tools/runners/node_modules/.bin:/usr/bin:/bin" "$@"
