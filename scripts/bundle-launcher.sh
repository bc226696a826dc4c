#!/usr/bin/env bash
# Stands in the bundle's bin/ or compat/ for the program of the same name in libexec/, and tells it where the bundle now is.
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
# No such folder is carried: the point is to keep the host's plugins out of our hwloc.
export HWLOC_PLUGINS_PATH=$root/lib/hwloc

# Open MPI will not start without a way to reach other hosts, even for a job on this one.
if [[ -z ${SLURM_JOB_ID:-} && ! -x $(command -v ssh) ]]; then
    export OMPI_MCA_plm=${OMPI_MCA_plm:-isolated}
fi

# Last, so that the caller's libcudart wins. The other libraries come by RPATH, so that the caller's never do.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$root/lib/cuda

exec -a "$0" "$root/libexec/${self##*/}" "$@"
