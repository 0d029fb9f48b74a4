import numpy as np
import pytest

from referee_lab.audit.learning.pca import Components, PrincipalAxes, views_of, write_components


def test_stored_components_are_the_principal_ones_and_their_variances_add_up_to_1(tmp_path):
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(600, 3)) * [5, 2, 1] @ rng.normal(size=(3, 40))).astype(np.float32)
    write_components(tmp_path / "pool.npy", PrincipalAxes.fit(zip(features)), zip(features), len(features))
    stored = Components(tmp_path / "pool.npy")
    left, sizes, _ = np.linalg.svd((features - features.mean(axis=0)) / stored.basis.views[0].spread)
    expected = left[:, :3] * sizes[:3]
    assert np.abs(stored[np.arange(600)]) == pytest.approx(np.abs(expected), abs=0.005)
    assert expected.var(axis=0).sum() == pytest.approx(1, abs=0.1)


def test_weights_and_clips_mean_the_same_in_another_pools_terms():
    rng = np.random.default_rng(0)
    sunday, monday = ([views_of(rng.normal(day, day, (2, 3, 5))) for _ in range(50)] for day in (1, 2))
    theirs, ours = PrincipalAxes.fit(sunday), PrincipalAxes.fit(monday)
    components, weights = ours.components(sunday), rng.normal(size=(30, 2))
    assert ours.taken_over(theirs.components(sunday), theirs) == pytest.approx(components, abs=0.005)
    direct, intercepts = ours.on_features(weights)
    assert [np.hstack(views) for views in sunday] @ direct + intercepts == pytest.approx(components @ weights)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("clips", [1, 2, 600])
def test_clips_that_are_all_alike_have_components_of_0(clips):
    views = [[np.ones(700, np.float32)]] * clips
    assert not PrincipalAxes.fit(views).components(views).any()
