#!/bin/sh
# make-secrets.sh [FOLDER [NAMES]]: a password, and a certificate for the NATS servers.
set -eu
folder=${1:-$(dirname "$0")/secrets}
names=${2:-DNS:nats-1,DNS:nats-2,DNS:nats-3}

# The folder keeps others out. The files must be readable by the containers' users.
mkdir -m 700 "$folder"
cd "$folder"
new_certificate() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 "$@" 2>/dev/null
}
new_certificate -subj /CN=akin-ca -keyout ca-key.pem -out ca.pem
new_certificate -subj /CN=akin-nats -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca-key.pem \
  -addext "subjectAltName=$names" -addext basicConstraints=CA:FALSE
rm ca-key.pem
openssl rand -hex 24 >password
printf 'PASSWORD: "%s"\n' "$(cat password)" >password.conf
chmod 644 ./*
