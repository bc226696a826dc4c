# shellcheck shell=bash disable=SC2154
# Makes the site on which the commands of the docs run: a login node, four hosts, and the files that the docs name.

# The folder $1 becomes all that is on the PATH, so that a command which nobody has thought of is not found.
make_programs() {
    local program
    mkdir "$1"
    for program in bash sh env cat cp mkdir mv ls grep head tail sed paste sort seq getopt dirname realpath timeout unshare \
        mktemp mkfifo tee rm; do
        ln -s "$(type -P "$program")" "$1"
    done
    ln -s "$here"/stand_ins/{aws,kubectl,make,mpirun,on-host,ssh,torchrun} "$source_dir/tests/fake_gpu/with-fake-gpus" "$1"
    for program in srun salloc sbatch; do ln -s "$here/stand_ins/slurm" "$1/$program"; done
    for program in "$build"/bin/*_test "$build"/compat/*_perf*; do ln -s "$here/stand_ins/cut-down" "$1/${program##*/}"; done
    cp "$build/bin/rollcall" "$1" # it starts the programs that are beside its own file
}

# The site's hosts differ in name alone. Their clocks are virtual, so that a comparison never meets noise.
make_hosts() {
    echo "127.0.0.1 localhost login" node0{1..4} >"$scratch/etc-hosts"
    mount --bind "$scratch/etc-hosts" /etc/hosts
    hostname login
    DOCS_MPIEXEC=$(cached MPIEXEC_EXECUTABLE)
    export DOCS_MPIEXEC DOCS_BUILD=$build DOCS_SOURCE=$source_dir DOCS_PATH=$PATH TMPDIR=$scratch
    export FAKE_GPU_VIRTUAL_CLOCK=1 FAKE_NCCL_DELAY_US=100 FAKE_NCCL_NET=IB FAKE_NCCL_GDR=1
}

# on_site COMMAND runs a command line in the current folder.
on_site() {
    local gpus=2
    [[ ! $1 =~ --layout|--ranks_per_node|\ -g\ |train\.py|my-job ]] || gpus=8 # each costs time, and few commands count on them
    HOME=$PWD PATH=$scratch/bin timeout --kill-after=20 200 with-fake-gpus --gpus "$gpus" bash -e -o pipefail -c "$1" </dev/null
}

script() { printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1"; }

# Fills the folder $1, of which each page gets a copy to work in.
make_files() (
    mkdir -p "$1"/{build,tests,opt/rollcall,etc/slurm,var/lib/node_exporter,nccl-logs}
    cd "$1" || exit
    ln -s "$scratch/bin" bin
    ln -s "$scratch/bin" build/bin
    ln -s "$scratch/bin" build/compat
    ln -s "$build/lib" opt/rollcall/lib
    cp -r "$source_dir/jobs" .
    ln -s "$source_dir/tests/fake_gpu" tests
    # A matrix holds its tests to the sizes and limits of its file, so that is what is cut down: to two small layouts.
    sed -i -E 's/\b16?G\b/4K/; s/min_busbw: [0-9.]+/min_busbw: 1e-6/' jobs/matrices/*.yaml
    sed -i -zE 's/((\n  - [^\n]*(\n    [^\n]*)*){2}).*/\1\n/' jobs/matrices/*.yaml

    printf 'node%s slots=2\n' 01 02 >hosts
    echo node03 >bad-hosts.txt
    echo NCCL_PROTO=Simple >site.env
    printf 'SwitchName=%s\n' 'a Nodes=node0[1-2]' 'b Nodes=node0[3-4]' 'top Switches=a,b' >etc/slurm/topology.conf
    script train.sh true
    echo true >train.sbatch
    script train.py 'exec commgroups_test --layout tp=2,pp=2,dp=auto --group model=tp+pp'

    on_site 'NCCL_DEBUG=INFO srun -N2 all_reduce_perf >slurm-4711.out'
    cp slurm-4711.out old.log
    cp slurm-4711.out nccl-logs
    "$(cached ROLLCALL_H5PY_PYTHON)" -B "$source_dir/tests/reader/failed_job.py" failed-job healthy-job
    PYTHONPATH=$source_dir/tests/reader "$(cached ROLLCALL_H5PY_PYTHON)" -B "$here/past_runs.py"
)
