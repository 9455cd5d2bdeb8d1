"""Signal processing that does not adapt: transforms, correlation, delay finding and network layers."""
