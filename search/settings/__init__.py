"""The study file: its keys, how it is loaded, and what is said of a mistake in it."""
