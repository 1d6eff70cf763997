"""Post-training, calibration and the drafter: the only package that imports torch."""
