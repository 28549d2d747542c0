"""Makes headers and entry points from the tables in spec/."""
