"""Tables from a problem and its estimates."""
