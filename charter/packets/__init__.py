"""Packets: context chosen within a budget, pinned to versions, and rendered as a prompt."""
