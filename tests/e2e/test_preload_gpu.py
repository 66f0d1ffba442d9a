"""CUDA in a forked trial, on the GPUs that CUDA_VISIBLE_DEVICES names."""

import os

import pytest
from preloading import how_trials_start, run_with, write_script

GPUS = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name][:2]

pytestmark = pytest.mark.skipif(not GPUS, reason="CUDA_VISIBLE_DEVICES names no GPU")

TRAINS = """
    note(unseeded=torch.rand(1, device="cuda").item())
    torch.manual_seed(1)
    model = torch.nn.Conv2d(1, 4, 3).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for batch in torch.utils.data.DataLoader(torch.randn(8, 1, 8, 8), batch_size=4, num_workers=1, pin_memory=True):
        model(batch.cuda()).square().mean().backward()
        optimizer.step()
    parent = f"/proc/{os.getppid()}/fd"
    note(
        seeded=model.weight.sum().item(),
        gpus=[str(torch.cuda.get_device_properties(index).uuid) for index in range(torch.cuda.device_count())],
        parents_devices=[name for name in map(os.path.realpath, glob.glob(parent + "/*")) if "/dev/nvidia" in name],
    )
"""


def test_a_forked_trial_trains_on_the_gpu_it_was_given(project):
    project.env["CUDA_VISIBLE_DEVICES"] = ",".join(GPUS)
    write_script(project, "import glob\nimport torch", TRAINS)
    keys = {"resources": {"gpus": 1}, "parallel": len(GPUS)}
    (fresh,) = run_with(project, "off", trials=1, **keys)
    forked = run_with(project, "auto", trials=4, **keys)

    assert [(one.was_forked, one.ending[0]) for one in forked] == [(True, "completed")] * 4, how_trials_start(project)
    assert [one.facts["seeded"] for one in forked] == pytest.approx([fresh.facts["seeded"]] * 4, abs=1e-4)
    assert len({one.facts["unseeded"] for one in forked}) == 4
    assert [one.facts["parents_devices"] for one in forked] == [[]] * 4
    given = project.column("SELECT devices FROM attempts ORDER BY trial_id")
    assert [one.facts["gpus"] for one in forked] == [[name.removeprefix("GPU-")] for name in given]
