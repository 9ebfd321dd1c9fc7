import pytest
import torch

needs_varlen = pytest.mark.skipif(
    torch.__version__ < "2.13", reason="the attention for CUDA is written against torch 2.13"
)
