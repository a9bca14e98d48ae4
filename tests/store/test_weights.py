import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from lowlight_cli import Enhancer
from lowlight_cli.errors import WeightsError
from lowlight_cli.model.network import Model
from lowlight_cli.settings import Mode
from lowlight_cli.store import container, scenes
from lowlight_cli.store.disk import shipped
from lowlight_cli.store.modules import fingerprint, load_weights, save_weights
from lowlight_cli.store.weights import read_weights, write_weights


@pytest.fixture
def saved(tmp_path):
    model = Model(
        encoder_widths=(8, 8, 8, 8, 8), decoder_widths=(4, 4, 4, 4, 1), summary=12, context=6
    )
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
    container.write_file(tmp_path / "run", "checkpoint", {}, {})
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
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


@pytest.mark.parametrize("fault", ["renamed", "missing", "extra", "reshaped", "halved"])
@pytest.mark.parametrize("name", ["illumination.head.whole.bias", "restorers.fast.noise.out.bias"])
@pytest.mark.parametrize("own_architecture", [False, True])
def test_weights_bind_strictly_in_both_runtimes(saved, tmp_path, own_architecture, name, fault):
    weights = read_weights(saved[1] if own_architecture else None)
    tensor = weights.arrays.pop(name)
    weights.arrays.update(
        {
            "renamed": {f"{name}2": tensor},
            "missing": {},
            "extra": {name: tensor, f"{name}2": tensor},
            "halved": {name: tensor.astype("f2")},
            "reshaped": {name: tensor[:1]},
        }[fault]
    )
    write_weights(tmp_path / "wrong", weights.arrays, weights.architecture)
    with pytest.raises(WeightsError, match=name):
        Enhancer(weights=tmp_path / "wrong")


def test_an_architecture_that_this_release_lacks_is_refused(tmp_path):
    weights = read_weights()
    weights.architecture["illumination"]["attention"] = True
    write_weights(tmp_path / "other", weights.arrays, weights.architecture)
    with pytest.raises(WeightsError, match="unknown architecture"):
        Enhancer(weights=tmp_path / "other")


def test_an_unknown_part_is_refused(tmp_path):
    weights = read_weights()
    write_weights(tmp_path / "other", weights.arrays, weights.architecture | {"sharpener": {}})
    with pytest.raises(WeightsError, match="sharpener"):
        Enhancer(weights=tmp_path / "other")


def test_a_scenes_head_binds_strictly(tmp_path):
    scene = scenes.read(shipped("lol"))
    scene.head["other.bias"] = scene.head.pop("whole.bias")
    scenes.write(tmp_path / "wrong", scene)
    with pytest.raises(WeightsError, match=r"whole\.bias"):
        Enhancer(scene=tmp_path / "wrong")
