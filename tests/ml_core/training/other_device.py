"""Run as a script: every network trains and answers on a simulated second device.

Like a GPU, the device refuses to mix its tensors with the CPU's or to give them to numpy. It
computes on the CPU, so it finds a tensor in the wrong place and says nothing of a GPU's arithmetic.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from ml_core import device
from ml_core.evaluation.labelled import LabelledCohort
from ml_core.progress import SILENT
from ml_core.subject import Subject
from ml_core.values import Inputs, RegionalSeries
from ml_core.workflow.demo import network_signals

_setup_privateuseone_for_python_backend("other")
torch.other.get_rng_state = torch.other.set_rng_state = lambda *_: None  # it uses the CPU's
LABELS = np.arange(8) % 2
DEVICE = torch.device("other", 0)
aten = torch.ops.aten
MAY_MIX = (aten.copy_.default, aten.index.Tensor)


class Elsewhere(torch.Tensor):
    made = 0

    def __new__(cls, values):
        made = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), None, values.dtype,
            device=DEVICE,
        )  # fmt: skip
        made.held = values
        Elsewhere.made += 1
        return made

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


class Placing(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


def dispatch(operation, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    there = [isinstance(each, Elsewhere) for each in tensors]
    here = [each for each in tensors if not isinstance(each, Elsewhere) and each.dim()]
    if any(there) and here and not (operation in MAY_MIX and (there[0] or operation == MAY_MIX[0])):
        raise RuntimeError(f"{operation} got tensors on two devices")
    target = kwargs.get("device")
    goes_there = target.type == DEVICE.type if target else any(there)
    plain, options = tree_map_only(Elsewhere, lambda each: each.held, (args, kwargs))
    result = operation(*plain, **options | ({"device": torch.device("cpu")} if target else {}))
    if operation == aten.copy_.default:
        return args[0]
    if not goes_there:
        return result
    wrapped = tree_map_only(torch.Tensor, Elsewhere, result)
    return return_and_correct_aliasing(operation, args, kwargs, wrapped) if any(there) else wrapped


def through_the_cpu(make):
    """These two factories bypass dispatch modes."""
    return lambda *args, device=None, **kwargs: make(*args, **kwargs).to(device)


def main():
    torch.tensor, torch.as_tensor = map(through_the_cpu, (torch.tensor, torch.as_tensor))
    torch.inference_mode = torch.no_grad  # which views of a wrapped tensor need
    device.device = lambda: DEVICE
    for work in (mcnne, densenet, plain_cnn, severity):
        before = Elsewhere.made
        with Placing():
            result = work(np.random.default_rng(0))
        assert np.isfinite(result).all() and Elsewhere.made > before, work
        print(work.__name__)


def mcnne(rng):
    from ml_core.models.mcnne import training
    from ml_core.training.train import make_estimator

    training._FEWEST_STEPS = 1
    subjects = [
        Subject("", Inputs(Path()), series=RegionalSeries(network_signals(rng, 120), 2.0))
        for _ in LABELS
    ]
    people = LabelledCohort(
        pd.DataFrame({"subject": range(len(LABELS))}), LABELS, ("control", "asd")
    )
    scores = []
    for recipe, frozen in (("settled", True), ("paper", False)):
        small = {"filters": [8, 10], "pretraining_images": 4, "epochs": 1, "frozen": frozen}
        estimator = make_estimator("mcnne", recipe, small)
        runs = [estimator.features(each, SILENT) for each in subjects]
        estimator.fit(runs, people, SILENT)
        estimator.restore(estimator.learned())
        weights = estimator.evidence(subjects[0], runs[0], SILENT)[1].values
        scores += [*estimator.scores(runs).ravel(), *weights]
    return scores


def densenet(rng):
    from ml_core.models.pft import weights

    return weights.trunk().maps(rng.random((2, 224, 224, 3)))


def plain_cnn(rng):
    from ml_core.experiments.pft.classifiers import _plain_cnn

    classify = _plain_cnn(rng.random((8, 28, 28, 160), np.float32), 1, 0)
    return classify(np.arange(6), LABELS[:6], np.arange(6, 8))


def severity(rng):
    from ml_core.models.severity import network

    trained = network.train(rng.random((8, 6)), LABELS, np.ones(8), 3, 0, SILENT)
    return network.folded(trained)["matrix"]


if __name__ == "__main__":
    main()
