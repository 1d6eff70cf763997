# Bolt's recipe with LoRA, on one card. For Gemma 4 E4B, add --model hf:google/gemma-4-E4B-it.
# Every value is marked. "NVIDIA" was published for Bolt, "NVIDIA, sibling" for another Nemotron, and "ours"
# was chosen here.
version: 1
model: bolt                    # ours: NVIDIA started from Gemma 4 E4B
device: gpu                    # ours
seed: 0                        # ours
steps: 300                     # ours
prompts_per_step: 12           # ours: what one card generates at once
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
  engine: transformers         # ours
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
  judge:                       # A larger judge is better: give its model and its base_url.
    model: bolt                # ours
  length:
    reasoning_bonus: 0.5       # NVIDIA, sibling
    answer_bonus: 0.5          # NVIDIA, sibling
    top_percentile: 0.2        # NVIDIA, sibling
    reasoning: 0.3             # NVIDIA, sibling
    answer: 0.35               # NVIDIA, sibling
    style: 0.05                # NVIDIA, sibling

optimiser:
  learning_rate: 2e-5          # ours: an adapter needs more than all the weights do
  schedule: constant           # ours
  warmup_steps: 10             # ours
  clip_low: 0.2                # NVIDIA, sibling
  clip_high: 0.28              # NVIDIA, sibling
  micro_batch: 4               # ours
  precision: bfloat16          # ours
  gradient_checkpointing: true # ours
  lora:
    rank: 32                   # ours
    alpha: 64                  # ours
