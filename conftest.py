import os

import numpy as np
import pytest

import plrnn_widgets as pw

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # test processes run side by side
os.environ["TQDM_DISABLE"] = "1"  # on a slow machine nbval would see a bar as new output


@pytest.fixture(autouse=True, scope="session")
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(np=np, pw=pw)
