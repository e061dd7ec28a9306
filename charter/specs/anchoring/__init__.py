"""Tracks a highlighted passage through edits, first by sentence and then by word."""
