"""From a table's columns to what a network reads."""
