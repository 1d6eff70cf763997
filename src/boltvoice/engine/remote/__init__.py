"""The remote engine: chat completions, spoken to a server that renders the prompt itself."""
