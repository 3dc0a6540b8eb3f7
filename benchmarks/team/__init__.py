"""The team server under load. Its tests use the same cluster and simulated machines."""
