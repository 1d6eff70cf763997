"""Questions about this machine: what fits, how fast it runs, and what is wrong."""
