#!/usr/bin/env bash
# Packs $BUILD, with Open MPI and the other libraries, into a tarball that runs wherever it is unpacked.
#   bundle.sh [FOLDER]   writes it to FOLDER (default $BUILD) and prints its path
# Exits with 77 if this build is of a kind that cannot be bundled.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
shopt -s nullglob

max_bytes=40000000
# glibc, the driver and NCCL belong to the host. So does the C++ runtime: an older copy would break the host's libnccl.
# cuBLAS, which takes over 500 MB, is loaded from the host at run time too.
host_libraries='^(ld-linux.*|lib(c|m|mvec|dl|rt|util|pthread|resolv|stdc\+\+|gcc_s|cuda|nccl|nvidia-.*))\.so'
# Plugins that need these would have to match the host's own network stack, or serve OpenSHMEM.
unwanted_libraries='lib(ucp|ucs|fabric|ibverbs|psm2|psm_infinipath|hcoll|nl-3|oshmem)\.so|not found'

name=rollcall-$(build_fact version)-linux-$(uname -m)
tarball=$(realpath -m "${1:-$BUILD}")/$name.tar.gz
mpi_bin=$(dirname "$(build_fact mpiexec)")
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
root=$staging/$name
copied_files=()

refuse() {
    note "error: $*"
    exit 77
}

mpi_folder() { "$mpi_bin/ompi_info" --path "$1" --parsable | cut -d: -f3-; }

# copy_in FILE DESTINATION copies a file of another project, and remembers it for its licence.
copy_in() {
    install -D "$1" "$2"
    copied_files+=("$(realpath "$1")")
}

# Prints the paths of the libraries that the given files load.
libraries_of() {
    local listing
    listing=$(ldd "$@")
    if grep 'not found' <<<"$listing" >&2; then die "the libraries above are needed, but were not found."; fi
    sed -n 's/^\t.* => \(.*\) (0x[0-9a-f]*)$/\1/p' <<<"$listing" | sort -u
}

add_rollcall() {
    local installed=$staging/installed
    DESTDIR=$installed cmake --install "$BUILD" --prefix /rollcall --strip >/dev/null
    mkdir -p "$root/lib"
    mv "$installed/rollcall/bin" "$root/libexec"
    mv "$installed/rollcall/libexec/rollcall/compat" "$root/compat"
    mv -t "$root/libexec" "$root"/compat/*_perf
    mv "$installed/rollcall/share/rollcall/jobs" "$root/jobs"
    mv -t "$root" "$installed"/rollcall/share/doc/rollcall/{README.md,docs}
    mkdir "$root/share"
    mv -t "$root/share" "$installed"/rollcall/share/{man,bash-completion,modulefiles}
    find "$installed" \( -name 'librollcall.so*' -o -name libnccl-tuner-rollcall.so \) -exec mv -t "$root/lib" {} +
}

add_open_mpi() {
    local plugin
    copy_in "$mpi_bin/orterun" "$root/libexec/mpirun"
    copy_in "$mpi_bin/orted" "$root/libexec/orted"
    for plugin in "$(mpi_folder pkglibdir)"/mca_*.so; do
        [[ $(ldd "$plugin") =~ $unwanted_libraries ]] || copy_in "$plugin" "$root/lib/openmpi/${plugin##*/}"
    done
    install -D -m 644 -t "$root/share/openmpi" "$(mpi_folder pkgdatadir)"/help-*.txt
    mkdir "$root/etc"
    # A program that is started alone needs no daemon.
    echo "ess_singleton_isolated = 1" >"$root/etc/openmpi-mca-params.conf"
}

# PMIx is either a library of its own or built into Open MPI, and keeps its plugins beside whichever it is.
add_pmix() {
    local library folder plugin
    library=$(libraries_of "$root"/lib/openmpi/mca_pmix_*.so | sed -n '/\/libpmix\.so/p')
    if [[ -n $library ]]; then folder=$(dirname "$(realpath "$library")"); else folder=$(mpi_folder libdir); fi
    mkdir -p "$root/lib/pmix" "$root/share/pmix"
    for plugin in "$folder"/pmix/*.so; do copy_in "$plugin" "$root/lib/pmix/${plugin##*/}"; done
    cp -t "$root/share/pmix" "$folder"/../share/pmix/help-*.txt
}

add_libraries() {
    local libraries library file
    libraries=$(libraries_of "$root"/libexec/* "$root"/lib/{,openmpi/,pmix/}*.so)
    while read -r library; do
        file=${library##*/}
        if [[ $file == libcudart.so* ]]; then
            copy_in "$library" "$root/lib/cuda/$file"
        elif [[ ! $file =~ $host_libraries && ! -e $root/lib/$file ]]; then
            copy_in "$library" "$root/lib/$file"
        fi
    done <<<"$libraries"
}

# A program's RPATH, unlike a RUNPATH, is searched before LD_LIBRARY_PATH, and applies to each library that has no
# path of its own.
relocate() {
    local file folder
    for file in "$root"/lib/{,openmpi/,pmix/}*.so*; do patchelf --remove-rpath "$file"; done
    for file in "$root"/libexec/*; do
        patchelf --remove-rpath "$file"
        patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$file"
        if [[ $file == *_perf ]]; then folder=compat; else folder=bin; fi
        install -D scripts/bundle-launcher.sh "$root/$folder/${file##*/}"
    done
}

have patchelf || refuse "making a bundle needs patchelf."
[[ -x $mpi_bin/orterun && -x $mpi_bin/ompi_info ]] ||
    refuse "a bundle includes Open MPI 4, but $mpi_bin has no orterun. Set MPI_HOME to an Open MPI 4."
[[ $(build_fact cuda) == ON ]] || note "warning: this build has no NCCL back end, so the bundle cannot test GPUs."

add_rollcall
add_open_mpi
add_pmix
add_libraries
relocate
scripts/bundle-licences.sh "$root/licences" "${copied_files[@]}"

tar -C "$staging" --owner=0 --group=0 --mode=go+rX --sort=name -czf "$staging/packed" "$name"
bytes=$(stat -c %s "$staging/packed")
((bytes < max_bytes)) || die "the bundle takes $bytes bytes, and must stay under $max_bytes."
mv "$staging/packed" "$tarball"
note "The bundle takes $(numfmt --to=si "$bytes")B. Its host needs $(getconf GNU_LIBC_VERSION) or newer."
echo "$tarball"
