"""How the networks are trained: train.py for the denoiser's, and echo.py for the echo suppressor's."""
