"""What users and tools can do to sessions. It joins the runtime to the index."""
