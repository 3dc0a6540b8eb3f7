"""Keeping an agent within its session's permissions, the user's own rules and their trust.

`rules` defines what a launch profile can name. Each built-in agent has a module that implements it.
"""
