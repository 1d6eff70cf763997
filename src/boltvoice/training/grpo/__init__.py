"""Post-training with GRPO. Recipes, the mix and rewards need no torch, so a dry run is quick."""
