# Bolt's recipe on all the weights, on several machines: FSDP through accelerate, and rollouts from vLLM.
# Every value is marked. "NVIDIA" was published for Bolt, "NVIDIA, sibling" for another Nemotron, and "ours"
# was chosen here.
version: 1
model: bolt                    # ours: NVIDIA started from Gemma 4 E4B
device: gpu                    # ours
seed: 0                        # ours
steps: 300                     # ours
prompts_per_step: 32           # NVIDIA, second-hand: a batch of 256, read as rollouts
checkpoint_every: 10           # ours
held_out: 96                   # ours: tasks in each environment

environments:                  # The seven are NVIDIA's, who gives no weights.
  tool_calling: 3              # ours
  tool_schemas: 1              # ours
  instruction_following: 1     # ours
  instruction_hierarchy: 1     # ours
  structured_outputs: 1        # ours
  formatting: 1                # ours
  genrm: 2                     # ours

rollouts:
  engine: vllm                 # NVIDIA, sibling
  per_prompt: 8                # NVIDIA, second-hand
  temperature: 1.0             # ours: as Bolt is served
  modes:
    direct: 2                  # NVIDIA
    thinking: 1                # NVIDIA
  max_tokens:
    direct: 1024               # NVIDIA, second-hand
    thinking: 4096             # NVIDIA, second-hand

rewards:
  partial_credit: false        # NVIDIA, sibling
  penalties:                   # A sibling's recipe has these, on another scale.
    empty_answer: 0.5          # ours
    malformed_thought: 0.5     # ours
    invalid_call: 0.5          # ours
    repaired_call: 0.25        # ours
  judge:                       # Every process asks it, so it is a server. Put your own here.
    base_url: http://localhost:8001/v1 # ours
  length:
    reasoning_bonus: 0.5       # NVIDIA, sibling
    answer_bonus: 0.5          # NVIDIA, sibling
    top_percentile: 0.2        # NVIDIA, sibling
    reasoning: 0.3             # NVIDIA, sibling
    answer: 0.35               # NVIDIA, sibling
    style: 0.05                # NVIDIA, sibling

optimiser:
  learning_rate: 4e-6          # NVIDIA, sibling
  schedule: constant           # ours
  warmup_steps: 10             # ours
  clip_low: 0.2                # NVIDIA, sibling
  clip_high: 0.28              # NVIDIA, sibling
  micro_batch: 4               # ours
  precision: bfloat16          # ours
  gradient_checkpointing: true # ours

trl:                           # Any other field of TRL's GRPOConfig.
  vllm_mode: colocate          # ours
  vllm_gpu_memory_utilization: 0.35 # ours
  vllm_max_model_length: 8192  # ours
