#!/usr/bin/env bash
# Removes $BUILD, if it is a build folder.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ -e $BUILD ]] || exit 0
if [[ -e $BUILD/CMakeLists.txt ]] || ! [[ -f $BUILD/CMakeCache.txt || -f $BUILD/build-settings.txt ||
    -f $BUILD/sanitize/build-settings.txt ]]; then
    die "$BUILD does not look like a build folder, so it was left alone."
fi
rm -rf "$BUILD"
