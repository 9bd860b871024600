"""A study's settings, one module for each heading of a study file. The admin groups them the same way."""
