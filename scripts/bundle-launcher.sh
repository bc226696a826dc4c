#!/usr/bin/env bash
# Each file in the bundle's bin/ and compat/ is a copy of this script. It sets the bundle's paths, and starts the program
# of the same name in libexec/.
self=$(readlink -f "$0")
root=${self%/*/*}

if [[ $root == *[:\;]* ]]; then
    echo "error: search paths cannot hold the ':' or ';' in $root. Move the bundle." >&2
    exit 4
fi

# These replace the caller's, which would describe another Open MPI.
export OPAL_PREFIX=$root OPAL_BINDIR=$root/bin OPAL_LIBDIR=$root/lib OPAL_SYSCONFDIR=$root/etc
export OPAL_PKGLIBDIR=$root/lib/openmpi OPAL_PKGDATADIR=$root/share/openmpi
export PMIX_PREFIX=$root PMIX_INSTALL_PREFIX=$root PMIX_PKGLIBDIR=$root/lib/pmix PMIX_PKGDATADIR=$root/share/pmix
export PMIX_MCA_mca_base_component_path=$root/lib/pmix
# This folder does not exist, so the bundle's hwloc loads none of the host's plugins.
export HWLOC_PLUGINS_PATH=$root/lib/hwloc

# Open MPI will not start without a way to reach other hosts, even for a job on this one.
if [[ -z ${SLURM_JOB_ID:-} && ! -x $(command -v ssh) ]]; then
    export OMPI_MCA_plm=${OMPI_MCA_plm:-isolated}
fi

# This folder comes last, so that the caller's libcudart is preferred. The other libraries are found by RPATH, so they
# always come from the bundle.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$root/lib/cuda

exec -a "$0" "$root/libexec/${self##*/}" "$@"
