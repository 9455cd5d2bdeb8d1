"""Seeded signals whose truth is known, shared by the tests, the benchmarks and training. Not installed.

levels     gains, levels and ratios in decibels
sources    what makes a sound: readers, synthetic voices, held notes, noise and hum
rooms      what it passes through
systems    an unknown filter between an input and a noisy output
calls      random calls with the faults of real devices
harm       wanted signals crossed with references that help, mislead or fail
mains      hum of a wandering grid, EEG-like noise and strummed chords
mixtures   random talkers and noises, many out of few
"""
