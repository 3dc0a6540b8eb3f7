#!/usr/bin/env python3
import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    # Only a team server has this key.
    package = "sessionyard.team" if "SESSIONYARD_SECRET_KEY" in os.environ else "sessionyard"
    os.environ["DJANGO_SETTINGS_MODULE"] = f"{package}.settings"
    execute_from_command_line(sys.argv)
