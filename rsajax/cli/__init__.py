"""The command line: arguments, progress and error display. Private."""
