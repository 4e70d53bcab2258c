"""What a file says of the oldest LiteRT that runs it, against a real old one."""

import subprocess

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tfboundary as tfb
from tests import clients
from tests.helpers import small_encoder
from tfboundary.runtime import Classifier

CLASSIFY = """
import sys, numpy
from tflite_runtime.interpreter import Interpreter
classify = Interpreter(sys.argv[1]).get_signature_runner("classify")
print(*classify(inputs=numpy.load(sys.argv[2]))["label"])
"""


@pytest.mark.parametrize(("quantize", "oldest"), [("int8", "2.10.0"), ("dynamic", "2.17.0")])
def test_an_edited_file_runs_in_2_14_only_if_it_says_so(quantize, oldest, digits, tmp_path):
    python, path = clients.old_runtime_python(), tmp_path / "model.tflite"
    model = tfb.BoundaryModel(small_encoder())
    model.select_examples(digits.x[:100], digits.y[:100])
    tfb.export_tflite(model, path, quantize=quantize, capacity=99)
    classifier = Classifier(path)
    classifier.enroll(16 - digits.x[0], [10])
    classifier.save(path)
    file = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    entries = {entry.name: bytes(file.buffers[entry.buffer].data) for entry in file.metadata}
    assert entries[b"min_runtime_version"] == oldest.encode().ljust(16, b"\0")

    np.save(tmp_path / "x.npy", [example.input for example in classifier.examples])
    command = [python, "-c", CLASSIFY, path, tmp_path / "x.npy"]
    done = subprocess.run(command, capture_output=True, text=True)
    if quantize == "dynamic":
        assert "'FULLY_CONNECTED' version '12'" in done.stderr
    else:
        assert done.stdout.split() == [str(example.label) for example in classifier.examples]
