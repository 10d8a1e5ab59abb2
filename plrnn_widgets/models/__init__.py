"""The model classes, their common form, and parameter addresses."""
