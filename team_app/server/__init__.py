"""What the team server does with its database and its channel layer."""
