"""The HTTP and Realtime APIs, and the web page."""
