"""How the denoiser's network is trained. See training/train.py."""
