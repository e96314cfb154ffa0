"""What a column and a chunk are, and how Arrow's and users' arrays become them."""
