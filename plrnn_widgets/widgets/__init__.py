"""The Jupyter widgets, and the canvas and background runner that they share."""
