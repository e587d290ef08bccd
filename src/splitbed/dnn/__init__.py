"""Models, their cuts and codecs, and the images they classify. Only `models/` imports torch."""
