"""Who may use the server: credentials, signing in, and the gate in front of every route."""
