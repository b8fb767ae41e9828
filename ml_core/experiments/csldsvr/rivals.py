"""The comparison methods of the paper's table 3, less LDSVR, which is CSLDSVR without costs.

The first five follow Geng (2016), "Label distribution learning". Each takes the training
vectors and their distributions, and gives distributions for the test vectors.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ml_core.arrays import Floats, Integers

_NEIGHBOURS = 5
_HIDDEN_UNITS = 60
_ITERATIONS = 50


def pt_svm(train: Floats, distributions: Floats, test: Floats, seed: int) -> Floats:
    train, test = _in_their_span(train, test)
    rows, labels = _resampled(distributions, seed)
    machine = CalibratedClassifierCV(SVC(), ensemble=False, cv=3).fit(train[rows], labels)
    return np.asarray(machine.predict_proba(test))


def pt_bayes(train: Floats, distributions: Floats, test: Floats, seed: int) -> Floats:
    rows, labels = _resampled(distributions, seed)
    return np.asarray(GaussianNB().fit(train[rows], labels).predict_proba(test))


def aa_knn(train: Floats, distributions: Floats, test: Floats, seed: int) -> Floats:
    return np.asarray(KNeighborsRegressor(_NEIGHBOURS).fit(train, distributions).predict(test))


def aa_bp(train: Floats, distributions: Floats, test: Floats, seed: int) -> Floats:
    """One hidden layer and a softmax, trained on the squared error."""
    inputs, unseen, wanted = (
        torch.tensor(each, dtype=torch.float32)
        for each in (*_in_their_span(train, test), distributions)
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = torch.nn.Sequential(
            torch.nn.Linear(inputs.shape[1], _HIDDEN_UNITS),
            torch.nn.Sigmoid(),
            torch.nn.Linear(_HIDDEN_UNITS, wanted.shape[1]),
            torch.nn.Softmax(dim=1),
        )
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(2 * _ITERATIONS):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(network(inputs), wanted).backward()
        optimiser.step()
    return np.asarray(network(unseen).detach())


def sa_iis(train: Floats, distributions: Floats, test: Floats, seed: int) -> Floats:
    train, test = _in_their_span(train, test)
    weights = iterative_scaling(train, distributions, _ITERATIONS)
    return np.asarray(special.softmax(test @ weights, axis=1))


def iterative_scaling(features: Floats, distributions: Floats, iterations: int) -> Floats:
    """The weights of a maximum-entropy model. Each step solves its equations by Newton's method."""
    wanted = features.T @ distributions
    reach = (np.sign(features) * np.abs(features).sum(axis=1, keepdims=True))[:, :, None]
    weights = np.zeros(wanted.shape)
    for _ in range(iterations):
        expected = features[:, :, None] * special.softmax(features @ weights, axis=1)[:, None]
        change = np.zeros(wanted.shape)
        for _ in range(3):
            terms = expected * np.exp(change * reach)
            change += (wanted - terms.sum(axis=0)) / (terms * reach).sum(axis=0)
        weights += change
    return weights


def tree(train: Floats, distributions: Floats, test: Floats, seed: int) -> Floats:
    fitted = DecisionTreeClassifier(random_state=seed).fit(train, distributions.argmax(axis=1))
    return np.asarray(fitted.predict_proba(test))


def knn(train: Floats, distributions: Floats, test: Floats, seed: int) -> Floats:
    fitted = KNeighborsClassifier(_NEIGHBOURS).fit(train, distributions.argmax(axis=1))
    return np.asarray(fitted.predict_proba(test))


def _resampled(distributions: Floats, seed: int) -> tuple[Integers, Integers]:
    """Problem transformation: single labels, drawn as often as they describe each person."""
    chances = distributions.ravel() / distributions.sum()
    drawn = np.random.default_rng(seed).choice(len(chances), len(chances), p=chances)
    return np.divmod(drawn, distributions.shape[1])


def _in_their_span(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """A rotation that leaves as many columns as people, and loses nothing of the training set."""
    dots = train.astype(float) @ train.T
    variances, axes = np.linalg.eigh(dots)
    kept = variances > 1e-6 * variances[-1]
    rotation = axes[:, kept] / np.sqrt(variances[kept])
    return dots @ rotation, test @ train.T @ rotation


RIVALS: dict[str, Callable[[Floats, Floats, Floats, int], Floats]] = {
    "PT-SVM": pt_svm,
    "PT-Bayes": pt_bayes,
    "AA-kNN": aa_knn,
    "AA-BP": aa_bp,
    "SA-IIS": sa_iis,
    "tree": tree,
    "k-NN": knn,
}
