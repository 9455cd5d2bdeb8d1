"""Cancels a reference that comes through a room: finds its delay, follows drift and supervises the filters."""
