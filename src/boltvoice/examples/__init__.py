"""The bundled agents. `boltvoice init NAME` copies one to start from."""
