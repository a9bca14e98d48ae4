import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from lowlight_cli.errors import WeightsError
from lowlight_cli.model import files
from lowlight_cli.model.network import Model
from lowlight_cli.model.weights import fingerprint, load_weights, save_weights
from lowlight_cli.settings import Mode
from lowlight_cli.storage import shipped


@pytest.fixture
def saved(tmp_path):
    model = Model((8, 8, 8, 8, 8))
    model.add_restorer(Mode.FAST, widths=(24, 16, 16))
    save_weights(model, tmp_path / "small.safetensors", {})
    return model, tmp_path / "small.safetensors"


def test_a_file_brings_its_own_architecture(saved):
    model, path = saved
    assert fingerprint(load_weights(path)) == fingerprint(model)


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7), st.booleans())
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_flipped_bit_is_noticed(saved, where, bit, in_header):
    data = bytearray(saved[1].read_bytes())
    data[int(where * (1000 if in_header else len(data)))] ^= 1 << bit
    (damaged := saved[1].with_name("damaged")).write_bytes(data)
    with pytest.raises(WeightsError, match="damaged"):
        load_weights(damaged)


def test_other_files_are_refused_by_cause(saved, tmp_path, monkeypatch):
    model, path = saved
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-9])
    torch.save(model.state_dict(), tmp_path / "pickle")
    save_file({"weight": torch.ones(1)}, tmp_path / "foreign")
    files.write_file(tmp_path / "run", "checkpoint", {}, {})
    with monkeypatch.context() as later:
        later.setattr(files, "FORMAT_VERSION", files.FORMAT_VERSION + 1)
        save_weights(model, tmp_path / "future", {})
    model.illumination.camera_black.fill_(torch.nan)
    save_weights(model, tmp_path / "nan", {})
    causes = {
        "missing": "no such",
        "cut": "damaged",
        "pickle": "not a lowlight",
        "foreign": "not a lowlight",
        "run": "is a checkpoint file",
        "future": "newer lowlight",
        "nan": "not finite",
    }
    for name, cause in causes.items():
        with pytest.raises(WeightsError, match=cause):
            load_weights(tmp_path / name)


def test_the_shipped_weights_serve_both_modes_in_under_15_mb():
    assert set(load_weights().restorers) == set(Mode)
    assert sum(path.stat().st_size for path in shipped("base").parent.glob("*.*")) < 15e6
