"""Runs a file of tests of Triton kernels: on the GPU if there is one, else in Triton's interpreter."""

import os
import subprocess
import sys

import torch


def run_triton_checks(path):
    # Triton reads TRITON_INTERPRET when it is imported, so the checks need a process of their own.
    environment = {**os.environ, "TRITON_INTERPRET": "0" if torch.cuda.is_available() else "1"}
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", str(path)]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
