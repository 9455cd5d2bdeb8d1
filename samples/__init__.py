"""Small signals for the demo, the docs and the tests. `make.py` makes them; README.md says what they are."""
