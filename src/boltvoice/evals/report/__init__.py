"""The results of a run as JSON and as a page, and the words that the terminal shares with that page."""
