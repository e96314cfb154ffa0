"""What the formats with one record a line share."""
