"""The job behind `feedline prepare`."""
