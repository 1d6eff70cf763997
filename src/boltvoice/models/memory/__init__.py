"""The memory plan: what a model takes, what a machine has, and the settings that fit."""
