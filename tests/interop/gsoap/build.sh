#!/bin/bash
# Usage: build.sh 1.0|1.1
# Builds the peers for that RM version, unless they are up to date, and prints their folder.
# Needs Debian's gsoap, libgsoap-dev, gcc and pkg-config.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
share=/usr/share/gsoap
case ${1:-} in
  1.0) import=wsrm5.h ;;
  1.1) import=wsrm.h ;;
  *) echo "The RM version must be 1.0 or 1.1." >&2; exit 2 ;;
esac
out=$(realpath -m "$here/../../../build/peers/gsoap-rm$1")
mkdir -p "$out"
cd "$out"
exec 9>lock
flock -w 600 9

inputs=$(cat "$here"/{build.sh,orders.gsoap,*.[ch]} "$share/plugin/wsrmapi.c" | sha256sum)
if [ "$inputs" != "$(cat built 2>/dev/null)" ]; then
  { echo "#import \"$import\""; cat "$here/orders.gsoap"; } >orders.h
  # -a dispatches on the action, which is the only way to tell empty-bodied messages apart.
  soapcpp2 -c -a -L -w -x -I"$share/import:$share" orders.h >soapcpp2.log 2>&1 ||
    { cat soapcpp2.log; exit 1; }
  # For RM 1.0, wsrmapi.h declares TerminateSequence differently from wsrx5.h and wsrmapi.c.
  sed '/__wsrm__TerminateSequence(/s/SequenceType \*res/SequenceResponseType *res/' \
    "$share/plugin/wsrmapi.h" >wsrmapi.h
  cp "$share/plugin/wsrmapi.c" .

  # pkg-config supplies the defines that the library was built with.
  read -ra flags <<<"-O2 -pthread -DWITH_WCF -DSOAP_WSRM_FAST_LOOKUP $(pkg-config --cflags gsoap)"
  flags+=(-isystem . -isystem "$share/plugin" -isystem "$share")
  gcc "${flags[@]}" -c soap{C,Client,Server}.c wsrmapi.c "$share"/{plugin/wsaapi,custom/duration}.c
  gcc "${flags[@]}" -Wall -Werror -c "$here"/*.c
  common=(peer.o soapC.o soapClient.o wsrmapi.o wsaapi.o duration.o -l:libgsoap.a -lm -pthread)
  gcc -o client client.o source.o "${common[@]}"
  gcc -o gateway gateway.o source.o listener.o soapServer.o "${common[@]}"
  gcc -o server server.o listener.o soapServer.o "${common[@]}" \
    -Wl,--wrap=__wsrm__{CreateSequence,CloseSequence,TerminateSequence,AckRequested,LastMessage}
  echo "$inputs" >built
fi >&2
echo "$out"
