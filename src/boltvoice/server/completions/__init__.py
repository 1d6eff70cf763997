"""OpenAI's chat completions, from the bare model or from an agent."""
