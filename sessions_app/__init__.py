"""What happened: reading, indexing, showing and exporting sessions."""
