"""The diffusion autoencoder: its designs, networks, training and sampling."""
