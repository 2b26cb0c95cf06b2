"""The form that every model and every fit has."""
