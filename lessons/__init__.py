"""The master notebooks of the course."""
