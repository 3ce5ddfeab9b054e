"""The Python API. See docs/python.md."""

from bpsearch.api.predictor import Predictor as Predictor  # Pickles name the class by this path.
