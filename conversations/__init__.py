"""Batches of conversations, and the models and protocols that make them."""
