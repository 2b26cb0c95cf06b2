"""What is new in a database since its last look."""
