#!/bin/bash
# Usage: run.sh client  URL RM SOAP PATTERN COUNT [--sequences N] [--size BYTES]
#        run.sh server  URL RM SOAP PATTERN COUNT [--stock] [--forward PLAIN_URL]
#        run.sh gateway URL RM SOAP PATTERN COUNT --forward RELIABLE_URL
#
# URL is http://127.0.0.1:PORT/PATH, RM is 1.0 or 1.1, SOAP is 1.1 or 1.2, and PATTERN is oneway or
# echo. --timeout SECONDS bounds the run (default 300). Each prints one line that starts with OK or
# FAIL, and exits with 0 only for OK.
#
# The client sends COUNT messages on each sequence. The server takes WS-RM and the gateway takes
# plain calls. Those two also accept "any" for SOAP and PATTERN, create the --ready FILE once they
# listen, write each text to the --log FILE, and exit when COUNT messages are delivered and their
# sequences terminated or, if COUNT is 0, on SIGTERM.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
if [ $# -lt 6 ] || [[ ! $1 =~ ^(client|server|gateway)$ ]]; then
  echo "FAIL usage: run.sh client|server|gateway URL RM SOAP PATTERN COUNT [options]"
  exit 2
fi
out=$("$here/build.sh" "$3") || { echo "FAIL gsoap-$1 build"; exit 1; }
exec "$out/$1" "${@:2}"
