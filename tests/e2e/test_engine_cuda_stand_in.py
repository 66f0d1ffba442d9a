"""The CUDA back end's own code, run on the CPU over the stand-ins in tests/stand_ins/cuda. No GPU is tested here."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SWEEP_BUILD", Path(__file__).parents[2] / "build")).absolute()
STAND_IN = BUILD / "tests/cuda_stand_in.so"

pytestmark = pytest.mark.skipif(not STAND_IN.exists(), reason="built without nvcc")


@pytest.mark.parametrize(
    ("tests", "count"),
    [("Cuda.*", 4), ("*.ReplicasResumeBitForBit/Cuda:*.ResumesOnOtherDevices/Cuda:*.RunsOutOfMemoryInWords/Cuda", 3)],
    ids=["beside the CPU", "replicas and memory"],
)
def test_the_back_end_on_stand_ins(tests, count, tmp_path):
    # The engine looks for its back end beside its own folder.
    for folder in ("tests", "lib"):
        (tmp_path / folder).mkdir()
    shutil.copy(STAND_IN, tmp_path / "lib/sweep-engine-cuda.so")
    program = shutil.copy(BUILD / "tests/engine_test", tmp_path / "tests")
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "0,1", "OMP_NUM_THREADS": "1"}
    result = subprocess.run([program, f"--gtest_filter={tests}"], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"[  PASSED  ] {count} tests." in result.stdout
