import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from small_bundles import QUERIES, candidates

from cgs_perception.decision.estimators import estimator_from
from cgs_perception.decision.objectness import fused_features, nan_spot_features
from cgs_perception.errors import InputError
from cgs_perception.training.estimators import fit_forest, stored_forest, stored_mlp


@pytest.fixture
def examples():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 5)).astype(np.float32)
    return features, features[:, 0] * features[:, 1] + rng.normal(0, 0.3, 600) > 0


def test_the_five_features_are_the_papers():
    found = candidates([((0.1, 0.3, 0.5, 0.8), "dog", 0.7)])
    found.nan[0] = 1.75
    np.testing.assert_allclose(nan_spot_features(found)[0], [1.75, 0.7, 0.2, 0.3, 0.1], atol=1e-6)


def test_nan_reaches_the_fused_estimator_for_both_kinds_of_box():
    found = candidates([((0.1, 0.3, 0.5, 0.8), "dog", 0.7)], [((0.6, 0.6, 0.7, 0.7), 0.5)])
    changed = found.nan + np.arange(1, len(found.nan) + 1, dtype=np.float32)
    assert (fused_features(found, 0.5) != fused_features(found._replace(nan=changed), 0.5)).any(1).all()


def test_the_scale_of_a_detectors_nan_and_confidence_does_not_reach_the_estimator():
    found, timid = (candidates([((0.1, 0.3, 0.5, 0.8), "dog", score)]) for score in (0.7, 0.3))
    found.nan[:QUERIES] = np.arange(QUERIES)
    timid.nan[:QUERIES] = 40 + 7 * np.arange(QUERIES)
    np.testing.assert_allclose(fused_features(found, 0.7), fused_features(timid, 0.3), atol=1e-4)


def test_the_stored_forest_equals_scikit_learns_even_on_its_thresholds(examples):
    forest = RandomForestClassifier(20, max_depth=10, min_samples_leaf=3, random_state=0).fit(*examples)
    edges = np.tile(forest.estimators_[0].tree_.threshold[:, None], 5).astype(np.float32)
    points = np.vstack([examples[0], edges])
    stored = estimator_from(stored_forest(forest).arrays)
    np.testing.assert_allclose(stored.predict(points), forest.predict_proba(points)[:, 1], atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_stored_mlp_equals_scikit_learns(examples):
    features, targets = examples
    scaler = StandardScaler().fit(features)
    mlp = MLPClassifier((96, 48, 24), max_iter=20, random_state=0).fit(scaler.transform(features), targets)
    stored = estimator_from(stored_mlp(scaler, mlp).arrays)
    np.testing.assert_allclose(stored.predict(features), mlp.predict_proba(scaler.transform(features))[:, 1], atol=1e-5)


def test_fitting_without_any_object_is_refused(examples):
    with pytest.raises(InputError, match="on and off labelled objects"):
        fit_forest(examples[0], np.zeros(600, bool))
