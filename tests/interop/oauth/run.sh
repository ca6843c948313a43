#!/bin/bash
# Usage: run.sh PORT CLIENT_SECRET TOKEN_SECONDS
#        run.sh --build
#
# Runs oidc-provider, for the client "proxy". --build installs it from npm into build/oauth.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
folder=$here/../../../build/oauth

if [ "${1:-}" = --build ] || [ ! -d "$folder/node_modules" ]; then
  mkdir -p "$folder"
  cp "$here/package.json" "$folder"
  npm install --prefix "$folder" --no-package-lock --no-audit --no-fund --ignore-scripts \
    --loglevel=error
fi
[ "${1:-}" != --build ] || exit 0
cd "$folder"
exec node --input-type=module - "$@" <"$here/server.mjs"
