"""Packet execution: process supervision, workspaces and runner adapters."""
