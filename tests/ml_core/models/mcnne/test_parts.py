"""MCNNE's parts against the paper's tables and equations."""

import numpy as np
import pytest
import torch

from ml_core.models.mcnne import axes
from ml_core.models.mcnne.grid import GRID_AFFINE, IMAGE_SHAPES, region_painter, split_images
from ml_core.models.mcnne.network import Mixture, Whitening, competitive_losses
from ml_core.models.mcnne.settings import PAPER, Settings
from ml_core.models.mcnne.spectra import Reduction
from ml_core.regions import AAL
from ml_core.signals.connectivity import UPPER_REGIONS

TABLES_2_TO_4 = {
    "sagittal": [(93, 66), (46, 33), (44, 31), (22, 15), (20, 13), (10, 6)],
    "coronal": [(77, 66), (38, 33), (36, 31), (18, 15), (16, 13), (8, 6)],
    "axial": [(77, 93), (38, 46), (36, 44), (18, 22), (16, 20), (8, 10)],
}


@pytest.mark.parametrize("axis", TABLES_2_TO_4)
def test_layers_have_the_shapes_in_the_papers_tables(axis):
    mixture = Settings(**PAPER).new_mixture(axis).cpu()
    sizes = [(8, 300, 2), (10, 400, 2), (12, 500, 2), (8, 300, 3)]
    for cnn, (filters, hidden, outputs) in zip(mixture.cnns, sizes, strict=True):
        shapes = []
        for layer in cnn.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.MaxPool2d | torch.nn.Linear):
                layer.register_forward_hook(lambda _, __, out, to=shapes: to.append(out.shape[1:]))
        cnn(cnn.convolutions(torch.zeros(1, 1, *IMAGE_SHAPES[axis])))
        maps = [(filters, *shape) for shape in TABLES_2_TO_4[axis]]
        assert shapes == [*maps, (hidden,), (outputs,)]
        assert cnn.dropout.p == 0.5


def test_the_losses_gradients_are_equations_5_to_7():
    rng = np.random.default_rng(0)
    outputs, logits, wanted = rng.random((3, 2)), rng.normal(size=3), np.array([0.0, 1.0])
    gate = np.exp(logits) / np.exp(logits).sum()
    reward = gate * np.exp(-0.5 * ((wanted - outputs) ** 2).sum(axis=1))
    k = reward / reward.sum()

    y, h = (torch.tensor(each[None], requires_grad=True) for each in (outputs, logits))
    competitive_losses(y, h, torch.tensor(wanted[None])).sum().backward()

    assert -y.grad[0].numpy() == pytest.approx(k[:, None] * (wanted - outputs))
    assert -h.grad[0].numpy() == pytest.approx(k - gate)


@torch.no_grad()
def test_the_mixtures_answer_is_the_gated_sum_of_its_experts():
    mixture = Mixture((30, 30), (8, 10, 12), 0.5).eval()
    maps = mixture.convolve(50 * torch.rand(1, 30, 30))
    *experts, gate = (cnn(m)[0].softmax(0) for cnn, m in zip(mixture.cnns, maps, strict=True))
    answer, weights = mixture.predict(maps)
    assert torch.allclose(weights[0], gate)
    assert torch.allclose(answer[0], sum(g * y for g, y in zip(gate, experts, strict=True)))


def test_fusion_is_equations_8_to_10():
    labels = np.array([0, 0, 0, 0, 1, 1, 1, 1])
    said = np.array([[0, 0, 0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 0, 1, 1, 1]])
    matrices = axes.label_matrices(np.eye(2)[said] * 0.6 + 0.2, labels, np.ones(8))
    # Counts plus one: [[5, 1], [2, 4]] and [[3, 3], [2, 4]].
    expected = [[[5 / 7, 1 / 5], [2 / 7, 4 / 5]], [[3 / 5, 3 / 7], [2 / 5, 4 / 7]]]
    assert matrices == pytest.approx(np.array(expected))

    shares = axes.votes(np.array([[[0.9, 0.1]], [[0.4, 0.6]]]))
    fused = np.exp(axes.fused_scores(shares, matrices))
    assert fused[0] == pytest.approx([5 / 7 * 3 / 7, 2 / 7 * 4 / 7])


def test_the_peak_is_the_strongest_tone_and_not_the_mean():
    time = np.arange(200)[:, None] * 2.0
    signals = 100 + [3, 1] * np.sin(2 * np.pi * 0.025 * time) + 2 * np.sin(2 * np.pi * 0.075 * time)
    assert Reduction("magnitude", 0, True, 1, "middle").peaks(signals, 2) == pytest.approx(
        [300, 200]
    )
    assert Reduction("position", 0, True, 1, "middle").peaks(signals, 2) == pytest.approx(
        [0.025, 0.075]
    )
    assert Reduction("magnitude", 40, True, 1, "middle").peaks(signals, 2) == pytest.approx(
        [30, 20]
    )


def test_a_left_frontal_region_is_painted_left_front_and_low():
    values = np.array([AAL.names[index] == "Frontal_Inf_Orb_L" for index in UPPER_REGIONS])
    images = split_images((region_painter("projection") @ values)[None])
    for axis, kept in {"sagittal": [1, 2], "coronal": [0, 2], "axial": [0, 1]}.items():
        millimetres = 2 * np.argwhere(images[axis][0]).mean(axis=0) + GRID_AFFINE[kept, 3]
        assert millimetres == pytest.approx(np.array([-36, 31, -12])[kept], abs=5)


def test_whitening_evens_out_the_leading_components():
    torch.manual_seed(0)
    maps = 7 + (torch.randn(400, 3) * torch.tensor([10.0, 3, 1])) @ torch.randn(3, 50)
    whitening = Whitening(50, 3)
    whitening.fit(maps)
    components = whitening(maps)
    assert components.mean(dim=0).abs().max() < 1e-4
    assert torch.allclose(torch.corrcoef(components.T), torch.eye(3), atol=1e-3)
    assert components.std(dim=0).max() < 3 * components.std(dim=0).min()
