"""Algorithms that fit trains to runs in reference coordinates."""
