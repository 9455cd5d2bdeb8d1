"""The streaming filters. They share the verbs of `base.Filter`."""
