"""Future surveys: builders that make them from specifications, and the catalogue."""
