"""Which rows make each step of an epoch."""
