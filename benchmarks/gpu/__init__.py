"""What boltvoice takes and gives on an NVIDIA card. Nothing else may be using the card."""
