"""A new study from the picks of an earlier one, its parent."""
