# The mixture-of-experts layers of DeepSeek-V3, with an uneven alltoall. It runs on 2 to 1024 ranks, which all share the
# experts. On more than 256 ranks, a job would have several copies of each expert: add --layout ep=64,dp=auto.
#
# The shape is that of DeepseekV3Config in github.com/huggingface/transformers: 61 layers of which the first 3 are
# dense, hidden size 7168, 256 routed experts and one shared expert of size 2048, and 8 experts for each token.
# Attention has 128 heads of 128 + 64 for queries and keys and 128 for values, a query rank of 1536 and a key-value rank
# of 512.
#
# The rest is our choice: one microbatch of 4096 tokens on each rank, no pipeline, and gradients in bfloat16. A token
# goes to each of its experts with one byte for each element, as FP8 does, and comes back in bfloat16. The weights of
# the alltoallv are made up: the busiest rank receives 1.5 times the mean, and the least busy half of it.
#
#   tokens to experts    4096 tokens x 8 experts x 7168                              = 234881024
#   one expert           3 x 7168 x 2048                                             =  44040192
#   experts of a rank    256 / 64 ranks x one expert                                 = 176160768
#   attention            7168 x 1536 + 1536 x 128 x 192 + 7168 x 576
#                        + 512 x 128 x 256 + 128 x 128 x 7168                        = 187105280
#   rest of a layer      attention + shared expert + router of 256 x 7168            = 232980480, without its norms
#   layers               61 - 3                                                      =        58
name: moe
notes:
  - this workload does not test DeepEP's own path, in which GPUs start their transfers themselves. It loads the same
    links through ordinary sends and receives, so a PASS does not show that DeepEP will work.
layout: ep=auto,dp=1
step:
  # Forward: the number of tokens for each expert, then dispatch and combine.
  - repeat: 58
    calls:
      - {call: alltoall, group: ep, count: 256, type: int64}
      - &dispatch {call: alltoallv, group: ep, count: 234881024, type: uint8,
                   weights: &load [1.5, 0.75, 1, 1.25, 0.5, 1, 1.25, 0.75]}
      - &combine {call: alltoallv, group: ep, count: 234881024, type: bfloat16, weights: *load, reverse: true}

  # Backward: the gradients take the same two ways, and a layer's own are reduced while the next layer works.
  - repeat: 58
    calls:
      - *dispatch
      - *combine
      - {call: allreduce, group: dp, count: 176160768, type: bfloat16, overlap: true}
      - {call: allreduce, group: world, count: 232980480, type: bfloat16, overlap: true}

  # The norm of the gradients.
  - {call: allreduce, group: world, count: 1, type: float}
