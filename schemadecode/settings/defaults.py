"""Defaults that several front doors share."""

from typing import Any

DEFAULT_BATCH_SIZE = 64
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
JOB_MODEL = "ibm-granite/granite-4.0-350m"
# A stored run keeps these, so that it resumes alike when they have changed.
JOB_DEFAULTS: dict[str, Any] = {"model": JOB_MODEL, "max_tokens": None, "grounded": None, "images": True}
USUAL_BUDGET = 512  # of the validity benchmark, whose arms with no mask have nothing else to end them
USUAL_REASONING_END = "</think>"  # it stands for the model's own, where its chat template shows another
IMAGE_MEGABYTES = 50.0  # in a review page
