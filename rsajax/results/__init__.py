"""What a sweep found: its tables, its intervals and its saved form."""
