# Llama 3 8B with fully sharded data parallelism (FSDP, or ZeRO-3). It runs on any number of ranks from 2.
#
# The shape is from models/sku_list.py in github.com/meta-llama/llama-models: 32 layers, hidden size 4096, 32 heads, 8
# key-value heads, and a vocabulary of 128256. Its ffn_dim_multiplier of 1.3 and multiple_of of 1024 give a
# feed-forward size of 14336.
#
# The rest is our choice: the embedding, each layer and the output are sharded on their own, and are gathered again for
# the backward pass (reshard_after_forward). Weights travel in bfloat16, and gradients in float. No size depends on the
# batch.
#
#   embedding   128256 x 4096                                                    = 525336576
#   a layer     2 x 4096 x 4096 + 2 x 4096 x 1024 + 3 x 4096 x 14336 + 2 x 4096  = 218112000
#   output      128256 x 4096 + 4096                                             = 525340672
#   in all      embedding + 32 layers + output                                   = 8030261248
name: fsdp
layout: dp=auto
step:
  # Forward.
  - {call: allgather, group: dp, count: 525336576, type: bfloat16}
  - {call: allgather, group: dp, count: 218112000, type: bfloat16, repeat: 32}
  - {call: allgather, group: dp, count: 525340672, type: bfloat16}

  # Backward.
  - {call: allgather, group: dp, count: 525340672, type: bfloat16}
  - {call: reducescatter, group: dp, count: 525340672, type: float, op: avg}
  - repeat: 32
    calls:
      - {call: allgather, group: dp, count: 218112000, type: bfloat16}
      - {call: reducescatter, group: dp, count: 218112000, type: float, op: avg}
  - {call: allgather, group: dp, count: 525336576, type: bfloat16}
  - {call: reducescatter, group: dp, count: 525336576, type: float, op: avg}

  # The norm of the gradients.
  - {call: allreduce, group: dp, count: 1, type: float}
