# Bolt's recipe, shrunk until it trains a 135M model on a laptop's CPU.
# Every value is marked. "NVIDIA" was published for Bolt, "NVIDIA, sibling" for another Nemotron, and "ours"
# was chosen here.
version: 1
model: tiny                    # ours
device: cpu                    # ours
seed: 0                        # ours
steps: 100                     # ours
prompts_per_step: 6            # ours
checkpoint_every: 10           # ours
held_out: 60                   # ours: tasks in each environment

environments:                  # The seven are NVIDIA's, who gives no weights.
  tool_calling: 9              # ours
  tool_schemas: 3              # ours
  instruction_following: 3     # ours
  instruction_hierarchy: 3     # ours
  structured_outputs: 3        # ours
  formatting: 3                # ours
  genrm: 0.3                   # ours: a judge this small teaches little, and takes long

rollouts:
  engine: tree                 # ours
  per_prompt: 8                # NVIDIA, second-hand
  temperature: 0.8             # ours
  modes:                       # A model that cannot think gets each sample once.
    direct: 2                  # NVIDIA
    thinking: 1                # NVIDIA
  max_tokens:
    direct: 48                 # ours
    thinking: 192              # ours

rewards:
  partial_credit: true         # ours: otherwise most of a weak model's groups score all zero
  penalties:                   # Below the credit for trying a call, or the model would learn never to try.
    empty_answer: 0.1          # ours
    malformed_thought: 0.1     # ours
    invalid_call: 0.1          # ours
    repaired_call: 0.1         # ours
  judge:
    model: tiny                # ours
  length:
    reasoning_bonus: 0.5       # NVIDIA, sibling
    answer_bonus: 0.5          # NVIDIA, sibling
    top_percentile: 0.2        # NVIDIA, sibling
    reasoning: 0.3             # NVIDIA, sibling
    answer: 0.35               # NVIDIA, sibling
    style: 0.05                # NVIDIA, sibling

optimiser:
  learning_rate: 4e-5          # ours
  schedule: linear             # ours
  warmup_steps: 3              # ours
  clip_low: 0.2                # NVIDIA, sibling
  clip_high: 0.28              # NVIDIA, sibling
  micro_batch: 48              # ours: the whole step, so that the tree has every group whole
  precision: float32           # ours
