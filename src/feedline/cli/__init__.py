"""The `feedline` command: one file a command, with no logic of its own."""
