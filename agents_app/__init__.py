"""What runs: starting, steering and stopping agents."""
