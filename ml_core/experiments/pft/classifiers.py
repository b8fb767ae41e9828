"""The PFT paper's classifiers, on DenseNet's maps of every picture."""

import numpy as np
import torch
from sklearn.svm import SVC
from torch import nn

from ml_core.arrays import Floats, Integers
from ml_core.device import device
from ml_core.models.pft.leak import Classifier, by_neighbours
from ml_core.models.pft.scalograms import projected
from ml_core.models.pft.vote import squared_distances

NEAREST = "1-NN"
PLAIN_CNN = "plain CNN"
_SVM_COST = 100.0  # kernels are scaled to about 1, so this is nearly a hard margin
_BATCH = 64


def classifiers(maps: Floats, epochs: int, seed: int) -> dict[str, Classifier]:
    """`maps` is [picture, 28, 28, 160]. It is large, and so is centred in place."""
    small = projected(maps)
    network = _plain_cnn(maps, epochs, seed)
    rows = maps.reshape(len(maps), -1)
    rows -= rows.mean(axis=0)  # moves no distance, and reads no label
    products = (rows @ rows.T).astype(float)
    products /= np.diag(products).mean()
    distances = np.diag(products)[:, None] + np.diag(products) - 2 * products
    return {
        **{f"{count}-NN": by_neighbours(distances, count) for count in (1, 3, 5)},
        "1-NN, projected": by_neighbours(squared_distances(small, small), 1),
        "SVM, linear": _svm(products),
        "SVM, polynomial": _svm((1 + products) ** 3),
        "SVM, Gaussian": _svm(np.exp(-distances / distances.mean())),
        PLAIN_CNN: network,
    }


def _svm(kernel: Floats) -> Classifier:
    def classify(train: Integers, labels: Integers, test: Integers) -> Integers:
        machine = SVC(C=_SVM_COST, kernel="precomputed").fit(kernel[np.ix_(train, train)], labels)
        return np.asarray(machine.predict(kernel[np.ix_(test, train)]))

    return classify


def _plain_cnn(maps: Floats, epochs: int, seed: int) -> Classifier:
    """The network as its own classifier: the frozen trunk, then layers trained to a softmax."""
    inputs = nn.functional.avg_pool2d(torch.from_numpy(maps).permute(0, 3, 1, 2), 4).to(device())
    channels = inputs.shape[1]

    def classify(train: Integers, labels: Integers, test: Integers) -> Integers:
        torch.manual_seed(seed)
        network = nn.Sequential(
            nn.BatchNorm2d(channels, affine=False),
            nn.Conv2d(channels, 32, 3),
            nn.ReLU(),
            nn.Flatten(),
            nn.Dropout(),
            nn.Linear(32 * 5 * 5, 2),
        ).to(inputs.device)
        seen, targets = (
            inputs[train],
            torch.as_tensor(labels, dtype=torch.long, device=inputs.device),
        )
        optimiser = torch.optim.Adam(network.parameters())
        for _ in range(epochs):
            for batch in torch.randperm(len(train)).split(_BATCH):
                optimiser.zero_grad()
                nn.functional.cross_entropy(network(seen[batch]), targets[batch]).backward()
                optimiser.step()
        with torch.no_grad():
            return np.asarray(network.eval()(inputs[test]).argmax(dim=1).cpu().numpy())

    return classify
