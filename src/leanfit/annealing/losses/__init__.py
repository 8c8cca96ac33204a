"""The losses, which are all that the families differ in."""
