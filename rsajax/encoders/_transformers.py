"""Importing transformers, which we use for configs and front ends alone."""

import logging
from importlib import import_module
from typing import Any


def _is_not_about_pytorch(record: logging.LogRecord) -> bool:
    return "PyTorch" not in record.getMessage()


def import_transformers(submodule: str) -> Any:
    """Without its advice that models will not work for lack of PyTorch, since ours do."""
    logger = logging.getLogger("transformers")
    logger.addFilter(_is_not_about_pytorch)
    try:
        return import_module(f"transformers.{submodule}")
    finally:
        logger.removeFilter(_is_not_about_pytorch)
