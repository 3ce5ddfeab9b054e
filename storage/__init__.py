"""All that touches disk: tables in, the results database, model files out."""
