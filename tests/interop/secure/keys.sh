#!/bin/bash
# Usage: keys.sh FOLDER
# Makes a throwaway authority and, for each party, NAME.pem, NAME.key and NAME.p12.
# Each store holds its owner's key, and trusts the authority and those that its owner deals with.
set -euo pipefail
mkdir -p "$1"
cd "$1"

certify() {
  openssl req -x509 -newkey rsa:2048 -noenc -days 3650 -subj "/O=Example/CN=$1" \
    -keyout "$1.key" -out "$1.pem" "${@:2}" 2>>log
}

trust() {
  keytool -J-XX:TieredStopAtLevel=1 -importcert -noprompt -storepass changeit \
    -keystore "$1.p12" -alias "$2" -file "$2.pem" 2>>log
}

certify ca
for name in service client sts; do
  certify $name -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
    -addext subjectAltName=IP:127.0.0.1,DNS:localhost
  openssl pkcs12 -export -name $name -inkey $name.key -in $name.pem -passout pass:changeit \
    -out $name.p12
  trust $name ca
done
trust service client
trust client service
trust service sts
trust sts service
printf wonderland >password
