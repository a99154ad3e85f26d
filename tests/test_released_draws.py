"""What each seed drew in release 0.1.0. A failure means that users' seeded results change: fix the code."""

import numpy as np
import pytest

import rsajax
from rsajax import study
from tests.encoders import tiny

pytestmark = pytest.mark.usefixtures("each_backend", "quick_compiles")

SEEDS = 0, 2**40 + 7  # the second fills both words of a key
ROWS = np.arange(6.0)[:, None]
POINTS = np.sin(np.arange(48.0) ** 2).reshape(3, 8, 2)


def tokens(each, clusters=None):
    """Three categories, whose means add up to a digit for each token: how often it was drawn."""
    values = each * 10.0 ** np.arange(3 * each)[:, None]
    return rsajax.Tokens(values, np.repeat(list("abc"), each), clusters)


def permutations(seed):
    """A score's digits are the order of the rows."""
    measure = rsajax.make_measure(lambda x, y: x[:, 0] @ 10.0 ** (5 - y[:, 0]))
    return rsajax.permutation_test(ROWS, ROWS, measure, permutations=3, seed=seed).null[1:]


def halves(seed, over):
    measure = rsajax.make_measure(lambda x, y: x.sum() / 2)
    sample = tokens(4, list("pqrs") * 3)
    return rsajax.split_half(sample, measure, splits=2, over=over, seed=seed).loc[0, ["min", "max"]]


def bootstrap(seed, over, system, reference):
    options = {"resample": rsajax.Bootstrap(2, over=over), "seed": seed, "progress": False}
    result = rsajax.sweep(system, reference, measures={"digits": lambda x, y: x.sum()}, **options)
    return result.to_frame()["score"][1:]


def conditions(seed):
    options = {"resample": rsajax.Bootstrap(20, over="conditions"), "seed": seed, "progress": False}
    scores = rsajax.sweep(*POINTS[:2], measures=["rsa"], **options).to_frame()["score"]
    return scores[1:].mean() - scores[0], scores[1:].std()


def folds(seed, clusters):
    """The baseline predicts each fold by the others' mean, so it depends on the folds alone."""
    sample = tokens(4, clusters)
    return rsajax.probe(sample, np.arange(12) ** 2, folds=3, seed=seed)["baseline"]


def groups(seed, column):
    return rsajax.bootstrap_groups(POINTS.reshape(16, 3), aggregate="mean", draws=999, seed=seed)[column]


def comparison(seed):
    """City-block distances, since the ceiling's random rotation changes them."""
    measures = {"rsa": rsajax.RSA(distance="cityblock", statistic="pearson")}
    groupings = {"pairs": lambda label: int(label) // 2}
    design = study.Design(gap=("a", "b"), measures=measures, groupings=groupings, seed=seed)
    return study.Comparison({"a": POINTS.transpose(1, 0, 2).reshape(8, 6), "b": POINTS[1]}, POINTS[2], design)


def samples(seed):
    from rsajax.study._analyses._orders import samples

    return samples(comparison(seed))["score"][:6:2]


def trials(seed):
    measures = {"near": lambda x, y: -abs((x**2).sum(1) - (y**2).sum(1)).mean()}  # no rotation moves it
    networks = {"tiny": np.random.default_rng(0).normal(size=(3, 4, 2))}
    table = rsajax.benchmark_measures(measures, built_in=False, networks=networks, seed=seed, progress=False)
    return table.groupby("task", sort=False)["value"].sum()[:"validity"]  # the tasks of that release


CLUSTERED = tokens(3, list("pqr") * 3)
STREAMS = {
    "permutations": permutations,
    "halves of tokens": lambda seed: halves(seed, "tokens"),
    "halves of clusters": lambda seed: halves(seed, "clusters"),
    "tokens": lambda seed: bootstrap(seed, "tokens", tokens(3), tokens(3)),
    "unshared tokens": lambda seed: bootstrap(seed, "tokens", tokens(3), tokens(2)),
    "clusters": lambda seed: bootstrap(seed, "clusters", CLUSTERED, CLUSTERED),
    "conditions": conditions,
    "folds of tokens": lambda seed: folds(seed, None),
    "folds of clusters": lambda seed: folds(seed, list("pqrstu") * 2),
    "groups": lambda seed: groups(seed, "se"),
    "signs": lambda seed: groups(seed, "p"),
    "study groupings": lambda seed: study.random_merging(comparison(seed))["random"],
    "study ceiling": lambda seed: study.anchors(comparison(seed))["ceiling"],
    "study samples": samples,
    "benchmark trials": trials,
}
RELEASED = {  # for each seed
    "permutations": ([412350, 342015, 502413], [523140, 51234, 320415]),
    "halves of tokens": ([11001010101, 101001101010], [100101101010, 110011000110]),
    "halves of clusters": ([1100110011, 10101010101], [110011001100, 110011001100]),
    "tokens": ([120210201, 30300120], [120021120, 120120021]),
    "unshared tokens": ([111111102, 12003111], [102210120, 111012012]),
    "clusters": ([120120120, 201201201], [201201201, 111111111]),
    "conditions": ([-0.0496059, 0.3361799], [-0.0355339, 0.3464755]),
    "folds of tokens": ([-0.0342161], [-0.0391121]),
    "folds of clusters": ([-0.0693935], [-0.1060129]),
    "groups": ([0.1946799, 0.1605518, 0.175317], [0.1968085, 0.1614512, 0.173013]),
    "signs": ([0.857, 0.104, 0.82], [0.883, 0.092, 0.83]),
    "study groupings": ([0.5466969, 0.3188646], [0.5484996, 0.3143775]),
    "study ceiling": ([0.9828977], [0.9559926]),
    "study samples": ([0.4648806, 0.2485733, 0.7354846], [0.3932581, 0.5001359, 0.4088014]),
    "benchmark trials": (
        [1943.983497, 3.4993333, -94.8332509, 2.895, 0.0, 0.79, 0.095, 1.044, -528.1453091, 5.1650338, 0.0],
        [
            1802.6415385,
            3.5246667,
            -95.6314787,
            2.87,
            0.0,
            0.77,
            0.085,
            1.0933333,
            -528.1453091,
            5.2508557,
            0.0,
        ],
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("stream", STREAMS)
def test_a_seed_draws_what_it_drew(stream, seed):
    expected = RELEASED[stream][SEEDS.index(seed)]
    assert list(STREAMS[stream](seed)) == pytest.approx(expected, rel=1e-13, abs=1e-6)


def test_the_noise_control_draws_what_it_drew():
    values = rsajax.load_encoder("noise-7").frames(np.arange(640) / 1024, 16_000).values
    assert values[0, :, 0].tolist() == pytest.approx([-0.413924, -1.3393559], abs=1e-6)


def test_an_untrained_twin_draws_what_it_drew(checkpoint):
    values = rsajax.load_encoder(f"{checkpoint}:untrained-7").frames(tiny.waveform(720), 16_000).values
    assert values[-1, 0, :3].tolist() == pytest.approx([0.4384, 0.6373, 0.1105], abs=1e-3)


def test_a_cap_keeps_the_tokens_it_kept(store):
    rsajax.extract(store, rsajax.load_encoder("noise"), max_tokens=1, seed=SEEDS[1], progress=False)
    kept = rsajax.Store(store).admitted
    assert list(zip(kept["audio"].str[-5], kept["row"], strict=True)) == [
        ("0", 8),
        ("2", 0),
        ("2", 1),
        ("2", 4),
        ("2", 7),
    ]
