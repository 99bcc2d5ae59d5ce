#!/bin/sh
# For the Dockerfile's CPU and CUDA images alike: installs the package, and makes the user.
set -eu
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
  curl /tmp/akin/akin_*.deb
useradd --uid 10001 --no-create-home --home-dir /data --shell /usr/sbin/nologin akin
install -d -o akin -g akin /data
rm -rf /tmp/akin /var/lib/apt/lists/*
