#!/usr/bin/env bash
# The Debian and Ubuntu packages that Rollcall needs, by purpose.
#   packages.sh install GROUP...   installs those that are missing, or else says how to get them
#   packages.sh advise GROUP...    only says how to get them
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

declare -A groups=(
    [build]="g++ cmake libhdf5-dev libcli11-dev libfmt-dev nlohmann-json3-dev zlib1g-dev libasio-dev libhwloc-dev
             libyaml-cpp-dev"
    [test]="libgtest-dev libgmock-dev librapidcheck-dev python3-h5py python3-prometheus-client groff-base iproute2"
    [browser]="chromium chromium-driver python3-selenium fonts-dejavu-core poppler-utils"
    [lint]="clang-format shellcheck git python3-venv"
    [bench]="libbenchmark-dev time"
    [bundle]="patchelf"
    [deb]="dpkg-dev file"
    [modules]="environment-modules"
    [cluster]="munge openssh-client openssh-server slurm-client slurmctld slurmd python3-venv"
    [speed]="ninja-build ccache lld"
)
# Ubuntu has Chromium only as a snap. Without it, the browser's tests are skipped.
if grep -qs '^ID.*=.*ubuntu' /etc/os-release; then groups[browser]=""; fi
[[ -n ${MPI_HOME:-} ]] || groups[build]+=" libopenmpi-dev openmpi-bin"
if [[ " $* " == *" lint "* ]] && apt-cache show "$preferred_tidy" &>/dev/null; then
    groups[lint]+=" $preferred_tidy"
else
    groups[lint]+=" clang-tidy"
fi

declare -A service_of=([munge]=munge [openssh-server]=ssh [slurmctld]=slurmctld [slurmd]=slurmd)

is_debian() { have dpkg-query && have apt-get; }

is_installed() { is_debian && dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed; }

advise() {
    if is_debian; then
        note "These packages are missing. To install them, run as root:" "    apt-get update && apt-get install $*"
    else
        note "Rollcall needs your system's equivalents of these Debian packages:" "    $*"
    fi
}

# Debian starts a daemon as it installs it, unless this file forbids it.
forbid_starting_services() {
    local policy=/usr/sbin/policy-rc.d
    [[ ! -e $policy ]] || return 0
    # shellcheck disable=SC2064
    trap "${as_root[*]} rm -f $policy" EXIT
    printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin "$policy"
}

# This succeeds even where nothing can be installed, because modules or a home folder may supply the libraries.
install_or_advise() {
    local as_root=() services=() name
    if ! is_debian; then
        advise "$@"
        return
    fi
    note "Installing what is missing: $*"
    if (($(id -u) != 0)); then
        if ! have sudo || ! sudo true; then
            note "That needs root or sudo."
            advise "$@"
            note "Trying without them."
            return
        fi
        as_root=(sudo)
    fi
    for name; do
        [[ -z ${service_of[$name]:-} ]] || services+=("${service_of[$name]}")
    done
    ((${#services[@]} == 0)) || forbid_starting_services
    # The update fails if one source is unreachable, even a source that is not needed.
    "${as_root[@]}" apt-get update -qq || note "apt-get update failed. Trying with the package lists at hand."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "$@" ||
        die "apt-get could not install: $*"
    # The services must not start at the next boot either. The tests run their own copies.
    for name in "${services[@]}"; do "${as_root[@]}" /usr/sbin/update-rc.d "$name" disable; done
}

# environment.yml supplies what a build needs, and the system's libraries would not match it.
if in_conda_environment; then exit 0; fi

missing=()
for group in "${@:2}"; do
    read -ra packages <<<"${groups[$group]//$'\n'/}"
    for package in "${packages[@]}"; do
        is_installed "$package" || missing+=("$package")
    done
done
((${#missing[@]} > 0)) || exit 0

case $1 in
    install) install_or_advise "${missing[@]}" ;;
    advise) advise "${missing[@]}" ;;
    *) die "usage: $0 install|advise GROUP..." ;;
esac
