"""TSPLIB's instances and tours, and CVRPLIB's instances and solutions."""
