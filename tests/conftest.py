import os

import pytest

from tests.helpers import digits

# The tests' tensors are tiny, so extra threads only fight with the other test processes.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(name, "1")
# Some tests start a second process, which needs its share of a GPU.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(name="digits", scope="session")
def digits_fixture():
    return digits()
