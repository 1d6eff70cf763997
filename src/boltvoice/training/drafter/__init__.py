"""Training a DFlash drafter for a frozen target, on the target's own replies."""
