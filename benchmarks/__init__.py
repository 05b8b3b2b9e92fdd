"""abreast's own speed and accuracy, beside its peers. `make bench` runs them."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # The peers' processes get what abreast's workers do.
