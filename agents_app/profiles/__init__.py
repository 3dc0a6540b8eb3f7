"""How each agent is launched, and what it supports."""
