"""Once the search has ended: the picks take their final form, and are scored and described."""
