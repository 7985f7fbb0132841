#!/bin/sh
# Generates configure and Makefile.in. Needs autoconf, automake, libtool and pkg-config.
set -e
cd "$(dirname "$0")"
autoreconf --install
