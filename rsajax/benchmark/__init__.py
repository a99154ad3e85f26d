"""The measures themselves, on tasks whose answer is known."""
