"""Getting files from the Hugging Face hub, or from another program's copy of them."""
