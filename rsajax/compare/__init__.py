"""The public comparisons. Each is a thin function over `Inputs`, the engine and `Scores`."""
