"""When events begin, and the arms compared within risk sets."""
