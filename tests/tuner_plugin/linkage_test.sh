#!/usr/bin/env bash
# linkage_test.sh PLUGIN checks that the plugin fits into any job: what it needs, and what it exports.
set -euo pipefail
plugin=$1

expect() {
    [[ $2 == "$3" ]] && return
    echo "$1: expected '$3', but found '$2'" >&2
    exit 1
}

dynamic=$(readelf --dynamic --wide "$plugin")
expect "libraries" "$(sed -n '/ld-linux/d; s/.*(NEEDED).*\[\(.*\)\]/\1/p' <<<"$dynamic" | xargs)" libc.so.6
expect "search paths" "$(sed -n '/(R\(UN\)\?PATH)/p' <<<"$dynamic")" ""
expect "exports" "$(nm --dynamic --defined-only "$plugin" | cut -d' ' -f3 | sort | xargs)" "$(echo ncclTunerPlugin_v{2..6})"
# A job's container may have an older glibc than the host that built the plugin.
newest=$({ nm --dynamic "$plugin" | sed -n 's/.*@GLIBC_//p' && echo 2.17; } | sort --version-sort | tail -1)
expect "newest version of glibc" "$newest" 2.17
