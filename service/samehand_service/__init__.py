"""The REST service: HTTP, batching and metrics over the `samehand` library."""

import os

os.environ["BENTOML_DO_NOT_TRACK"] = "true"  # before BentoML is imported; "1" is ignored
