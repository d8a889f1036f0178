"""Fitting NAN-SPOT's two estimators with scikit-learn, at the paper's settings, and storing them as arrays."""

import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from cgs_perception.decision.estimators import Forest, Mlp
from cgs_perception.detections import Flags, Floats
from cgs_perception.errors import InputError


def fit_forest(features: Floats, targets: Flags, seed: int = 0) -> Forest:
    _need_both(targets)
    forest = RandomForestClassifier(
        100, max_depth=10, min_samples_split=10, min_samples_leaf=10, random_state=seed, n_jobs=-1
    )
    return stored_forest(forest.fit(features, targets))


def fit_mlp(features: Floats, targets: Flags, seed: int = 0, **changes: Any) -> Mlp:
    """`changes` replace the paper's arguments to `MLPClassifier`."""
    _need_both(targets)
    paper = {"hidden_layer_sizes": (96, 48, 24), "learning_rate_init": 1e-3, "batch_size": 64, "max_iter": 30}
    scaler, mlp = StandardScaler().fit(features), MLPClassifier(**paper | changes, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The epochs are fixed on purpose.
        return stored_mlp(scaler, mlp.fit(scaler.transform(features), targets))


def stored_forest(forest: RandomForestClassifier) -> Forest:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.stack([tree.children_left, tree.children_right], 1)
        children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
    votes = np.concatenate([tree.value[:, 0] for tree in trees])
    exact = np.concatenate([tree.threshold for tree in trees])
    # Features are FP32, so the greatest FP32 number that is not above a threshold splits them the same way.
    near = exact.astype(np.float32)
    return Forest(
        {
            "roots": roots.astype(np.int32),
            "depth": np.array([max(tree.max_depth for tree in trees)], np.int32),
            "children": np.concatenate(children).astype(np.int32),
            "feature": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.uint8),
            "threshold": np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near),
            "probability": (votes[:, 1] / votes.sum(1)).astype(np.float32),
        }
    )


def stored_mlp(scaler: StandardScaler, mlp: MLPClassifier) -> Mlp:
    arrays = {"mean": scaler.mean_, "scale": scaler.scale_}
    for layer, (weight, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        arrays |= {f"weight{layer}": weight, f"bias{layer}": bias}
    return Mlp({name: array.astype(np.float32) for name, array in arrays.items()})


def _need_both(targets: Flags) -> None:
    if np.all(targets) or not np.any(targets):
        raise InputError("objectness needs candidates both on and off labelled objects: give more labelled images")
