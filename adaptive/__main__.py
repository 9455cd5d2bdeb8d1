"""`python -m adaptive` is the `adaptive` command."""

import importlib

raise SystemExit(importlib.import_module("adaptive.apps.cli.main").main())
