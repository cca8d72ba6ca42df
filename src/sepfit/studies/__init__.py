"""Questions put to a surrogate, answered in its names and units."""
