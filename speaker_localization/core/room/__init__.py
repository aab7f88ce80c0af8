"""Positions from microphones that are spread round a room, on one sound card."""
