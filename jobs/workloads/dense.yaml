# Llama 3 70B with tensor, pipeline and data parallelism. It runs on any multiple of 8 ranks.
#
# The shape is from models/sku_list.py in github.com/meta-llama/llama-models: 80 layers, hidden size 8192, 64 heads, 8
# key-value heads, and a vocabulary of 128256. Its ffn_dim_multiplier of 1.3 and multiple_of of 4096 give a
# feed-forward size of 28672. The ranks are in Megatron's default order.
#
# The rest is our choice: 8 microbatches of one sequence of 8192 tokens, no sequence parallelism or recomputation,
# weights in bfloat16, gradients in float, and an optimizer that is sharded over dp, with one bucket for each layer.
#
#   activations            8192 tokens x 8192                                    =  67108864
#   weights of a layer     2 x 8192 x 8192 + 2 x 8192 x 1024 + 3 x 8192 x 28672  = 855638016, without its norms
#     on one of 4 tp ranks                                                       = 213909504
#   embedding or output    128256 x 8192 / 4 tp ranks                            = 262668288
#   layers of a stage      80 / 2 stages                                         =        40
name: dense
notes:
  - all pipeline stages work at the same time, so the step has no pipeline bubble.
layout: tp=4,dp=auto,pp=2
step:
  # Each layer has one allreduce for attention and one for the feed-forward network, forward and again backward.
  - repeat: 7
    calls:
      - {call: allreduce, group: tp, count: 67108864, type: bfloat16, repeat: 80}
      - {call: send, group: pp, to: next, count: 67108864, type: bfloat16}
      - {call: send, group: pp, to: previous, count: 67108864, type: bfloat16}
      - {call: allreduce, group: tp, count: 67108864, type: bfloat16, repeat: 80}

  # In the last microbatch, a layer's gradients are reduced while the backward pass goes on.
  - {call: allreduce, group: tp, count: 67108864, type: bfloat16, repeat: 80}
  - {call: send, group: pp, to: next, count: 67108864, type: bfloat16}
  - {call: send, group: pp, to: previous, count: 67108864, type: bfloat16}
  - {call: reducescatter, group: dp, count: 262668288, type: float, only: {pp: last}, overlap: true}
  - repeat: 40
    calls:
      - {call: allreduce, group: tp, count: 67108864, type: bfloat16, repeat: 2}
      - {call: reducescatter, group: dp, count: 213909504, type: float, overlap: true}
  - {call: reducescatter, group: dp, count: 262668288, type: float, only: {pp: first}}

  # The norm of the gradients, and then the updated weights.
  - {call: allreduce, group: world, count: 1, type: float}
  - {call: allgather, group: dp, count: 262668288, type: bfloat16, only: {pp: [first, last]}}
  - {call: allgather, group: dp, count: 213909504, type: bfloat16, repeat: 40}
