#!/bin/bash
# Usage: run.sh URL RM SOAP PATTERN COUNT [--size BYTES] [--mtom] [--timeout SECONDS] [--idle SECONDS]
#               [--user NAME:PASSWORD | --certificate PATH | --negotiate]
#        run.sh --build
# URL is http://127.0.0.1:PORT/PATH, RM is 1.0 or 1.1, SOAP is 1.1 or 1.2. PATTERN is oneway,
# echo, or mixed (Submit and Echo in turn on one sequence). --timeout bounds each WCF operation
# (default 20); PEER_LIMIT bounds the whole run (default 300 seconds). --idle is a pause after
# the first message. --user and --certificate (PATH.pem and PATH.key) choose the mode
# TransportWithMessageCredential, with an https URL whose authority is in SSL_CERT_FILE.
# --negotiate logs in over HTTP with the Kerberos ticket in KRB5CCNAME.
# Uses the PowerShell named by PWSH, else installs conda-forge's into build/peers with micromamba.
# Prints one line that starts with OK or FAIL; the exit status is 0 only for OK.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off DOTNET_CLI_TELEMETRY_OPTOUT=1
export DOTNET_EnableDiagnostics=0 POWERSHELL_DIAGNOSTICS_OPTOUT=1
fail() { echo "FAIL wcf-client $1"; exit 1; }

cache=$(realpath -m "$here/../../../build/peers")
mkdir -p "$cache"
exec 9>"$cache/wcf.lock"
flock -w 600 9 || fail "cache is locked"
pwsh=${PWSH:-$cache/powershell/bin/pwsh}
if [ -z "${PWSH:-}" ] && [ ! -x "$pwsh" ]; then
  timeout 500 micromamba create -q -y -p "$cache/powershell" -c conda-forge powershell=7.6 >&2 ||
    fail "cannot install PowerShell; set PWSH or install micromamba"
fi
key=$({ cat "$here"/{Client.cs,build.ps1}; echo "$pwsh"; } | sha256sum)
dll=$cache/wcf-${key:0:12}/OrdersPeer.dll
if [ ! -s "$dll" ]; then
  mkdir -p "$(dirname "$dll")"
  timeout 120 "$pwsh" -NoProfile -NonInteractive -File "$here/build.ps1" "$dll" >&2 ||
    { rm -f "$dll"; fail build; }
fi
exec 9>&-
[ "${1:-}" != --build ] || { echo "OK wcf-client built"; exit 0; }

status=0
timeout -k 5 "${PEER_LIMIT:-300}" "$pwsh" -NoProfile -NonInteractive \
  -File "$here/client.ps1" "$dll" "$@" || status=$?
[ "$status" -le 1 ] || fail "timed out or crashed (status $status)"
exit "$status"
