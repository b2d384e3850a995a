"""Message types, topic definitions, wire formats and settings."""
