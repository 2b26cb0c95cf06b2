"""All events per exposure, by arm."""
