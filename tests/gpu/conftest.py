import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def card():
    if not torch.cuda.is_available():
        pytest.skip("it needs a CUDA device; eval/check_gpu runs it on one")
