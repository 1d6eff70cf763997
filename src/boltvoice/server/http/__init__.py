"""What every route needs of HTTP: listening, access checks, bodies, errors and streams."""
