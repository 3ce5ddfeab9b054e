"""All that depends on what is predicted. A new kind of target is a new head."""
