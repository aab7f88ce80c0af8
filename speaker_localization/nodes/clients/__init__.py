"""How the command line starts nodes and listens to them."""
