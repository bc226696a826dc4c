#!/usr/bin/env bash
# fixture.sh BUILD up|down starts or ends the cluster that the tests of that build share.
# shellcheck source=tests/cluster/common.sh
source "$(dirname "$0")/common.sh"

case ${2:-} in
    up) restart_cluster 4 ;;
    down) minicluster down ;;
    *) echo "usage: $0 BUILD up|down" >&2 && exit 2 ;;
esac
