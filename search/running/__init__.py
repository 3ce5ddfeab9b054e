"""The ask/tell loop, and the workers that train its networks."""
