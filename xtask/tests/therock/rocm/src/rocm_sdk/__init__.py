"""Stands in for the module that unpacks TheRock's development files."""
