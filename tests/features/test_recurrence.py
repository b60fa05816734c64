"""The rate, DET, sample entropy and RQA equal those of the full matrix, and published values."""

import io
import json
import math
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import voicedask as vd
from tests.features.matrix import (
    rate_from_matrix,
    recurrence_matrix,
    rough_series,
    rqa_from_matrix,
    sample_entropy_from_matrix,
    series,
    threshold,
)
from voicedask.features.channel import Channel
from voicedask.features.pairs import BLOCK

pytestmark = pytest.mark.filterwarnings("ignore::voicedask.features.signals.UndefinedMeasure")

radii = st.sampled_from([0.0, 0.2, 0.2, 1.0, 2.0])


def assert_equal(ours, literal):
    np.testing.assert_allclose(ours, literal, rtol=1e-12, atol=1e-15)


@given(series(), radii)
def test_rate_equals_the_full_matrix_to_the_last_bit(x, radius):
    assert vd.recurrence_rate(x, radius) == rate_from_matrix(x, radius)


def test_a_pair_exactly_epsilon_apart_is_judged_by_its_rounded_difference():
    x = np.arange(200) * 0.1  # x + epsilon rounds otherwise than the difference does
    assert vd.rqa(x, epsilon=0.1).rr == recurrence_matrix(x, 0.1)[0].mean()
    assert vd.recurrence_rate([0, 1, 0, 1], radius=2) == 1


def test_rates_known_in_closed_form():
    rng = np.random.default_rng(0)
    assert vd.recurrence_rate(rng.standard_normal(200_000)) == pytest.approx(math.erf(0.1), abs=5e-4)
    assert vd.recurrence_rate(np.arange(1000) < 300) == pytest.approx(0.3**2 + 0.7**2)
    assert vd.recurrence_rate(np.full(77, 0.1)) == 1


@given(series(), radii)
def test_determinism_equals_the_full_matrix(x, radius):
    assert_equal(vd.determinism(x, radius), rqa_from_matrix(x, threshold(x, radius))[1])


@given(series(), radii, st.sampled_from([1, 2, 2, 3]))
def test_sample_entropy_equals_the_full_matrix(x, radius, m):
    varies = np.ptp(x[np.isfinite(x)]) > 0
    literal = sample_entropy_from_matrix(x, threshold(x, radius), m) if varies else math.nan
    assert_equal(vd.sample_entropy(x, radius, m=m), literal)


@pytest.mark.parametrize("seed", range(12))
def test_pair_counts_equal_the_full_matrix_across_blocks(seed):
    x = rough_series(seed, 3 * BLOCK + 100 * seed)
    epsilon = threshold(x, [0.05, 0.2, 1.0, 3.0][seed % 4])
    one, valid = recurrence_matrix(x, epsilon)
    two = one[:-1, :-1] & one[1:, 1:]
    three = two[:-1, :-1] & two[1:, 1:]
    extendable = two[:-1, :-1] & valid[2:, None] & valid[None, 2:]
    literal = [(np.count_nonzero(m) - m.trace()) // 2 for m in (one, two, three, extendable)]
    assert list(Channel(x).pair_counts(epsilon)) == literal


@given(
    series(),
    radii,
    st.sampled_from([1, 1, 2, 3]),
    st.sampled_from([1, 2, 5, 70]),
    st.sampled_from(["chebyshev", "euclidean"]),
    st.sampled_from([0, 1, 1, 2, 7, 64, 500]),
    st.sampled_from([1, 2, 2, 3, 8, 12]),
)
def test_rqa_equals_the_full_matrix(x, radius, dimension, delay, metric, theiler, min_line):
    plot = dimension, delay, metric, theiler, min_line
    assert_equal(vd.rqa(x, radius, None, *plot), rqa_from_matrix(x, threshold(x, radius), *plot))


@pytest.mark.parametrize("seed", range(6))
def test_rqa_equals_the_full_matrix_between_checkpoints(seed):
    x, plot = rough_series(seed, 1100 + 64 * seed), (1 + seed % 3, 3, ["chebyshev", "euclidean"][seed % 2], seed)
    assert_equal(vd.rqa(x, 0.5, None, *plot), rqa_from_matrix(x, threshold(x, 0.5), *plot))


def test_the_two_routes_to_determinism_agree_on_a_long_series():
    x = rough_series(5, 30_000)
    measures = vd.rqa(x)
    assert (measures.rr, measures.det) == (vd.recurrence_rate(x), vd.determinism(x))


@pytest.mark.parametrize("scale", [2, 5])
def test_a_scale_averages_blocks_and_keeps_the_threshold(scale):
    x = rough_series(3, 903).astype(float)
    coarse = np.array([x[start : start + scale].mean() for start in range(0, len(x) - scale + 1, scale)])
    assert not np.isfinite(coarse).all()
    assert_equal(vd.rqa(x, theiler=10, scale=scale), rqa_from_matrix(coarse, threshold(x), theiler=10 // scale))
    assert_equal(vd.sample_entropy(x, scale=scale), sample_entropy_from_matrix(coarse, threshold(x)))


def test_every_channel_of_a_real_interview_equals_the_full_matrix(shared_data):
    with zipfile.ZipFile(shared_data / "interviews" / "1009_P.zip") as archive:
        frames = np.loadtxt(io.BytesIO(archive.read("1009_COVAREP.csv")), delimiter=",", dtype=np.float32)
    assert frames.shape[1] == 74 and not np.isfinite(frames).all()
    ours = np.array([*vd.rqa(frames), vd.recurrence_rate(frames), vd.determinism(frames)])
    for x, measured, entropy in zip(frames.T, ours.T, vd.sample_entropy(frames), strict=True):
        literal = rqa_from_matrix(x, threshold(x))
        assert_equal(measured, [*literal, *literal[:2]])
        assert_equal(entropy, sample_entropy_from_matrix(x, threshold(x)) if threshold(x) else math.nan)


def test_published_rqa_of_the_rossler_system(shared_data):
    folder = shared_data / "nonlinear_reference"
    x, published = np.loadtxt(folder / "rossler_x.txt"), pd.read_csv(folder / "rossler_rqa_expected.csv")
    for n, rows in published.set_index("tool").groupby("n"):
        ours = vd.rqa(x[:n], epsilon=1.2, dimension=3, delay=6, metric="euclidean")
        np.testing.assert_allclose(ours[1:5], list(rows.loc["RecurrenceAnalysis.jl", "DET":"ENTR"]), rtol=1e-12)
        assert ours.rr == pytest.approx(rows.loc["pyunicorn", "RR"], rel=1e-9)  # which also keeps the main diagonal


def test_published_sample_entropies(shared_data):
    cases = json.loads((shared_data / "nonlinear_reference" / "sampen_cases.json").read_text())
    ours = [vd.sample_entropy(case["x"], epsilon=case["r"], m=case["m"]) for case in cases]
    assert ours == pytest.approx([case["sampen"] for case in cases])
