"""What a store knows about texts."""
