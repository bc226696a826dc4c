#!/usr/bin/env bash
# Configures and builds $BUILD: `build.sh product`, or `build.sh tests` for the tests as well.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# The outer make's settings and job server are not meant for a make that CMake starts.
unset MAKEFLAGS MAKELEVEL MFLAGS

scripts/configure.sh "$1"
cmake --build "$BUILD" --parallel "$JOBS" --target "${1/tests/all}"
