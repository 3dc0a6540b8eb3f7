"""The websockets that keep pages and API clients current."""
