"""The suites that come with boltvoice, one module each."""
