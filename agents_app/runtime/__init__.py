"""Runs driven sessions from their journals. It uses neither the ORM nor the indexer."""
