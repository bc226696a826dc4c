# Tunes NCCL for the layouts that your jobs use, and writes tuning.csv beside this file. Copy it, and put in your own.
#   rollcall matrix --config tuning.yaml --hosts 'node[01-02]'
name: tuning
tune: tuning.csv
tests: [allreduce, allgather, reducescatter]
sizes: [64K, 1G]  # and each doubling between them
layouts:
  - {nodes: 1, gpus_per_node: 8}  # tensor parallel
  - {nodes: 2, gpus_per_node: 1}  # data parallel, along one rail
  - {nodes: 2, gpus_per_node: 8}
