"""A local voice agent: speech in, tools, speech out."""
