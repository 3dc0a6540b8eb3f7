"""A machine's end of the link. It needs none of the team extra's packages."""
