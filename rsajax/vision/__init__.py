"""Images to tokens, with their factors as the reference."""
