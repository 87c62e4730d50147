"""Error and coverage of the verbal autopsy tools, for docs/figures/verbal-autopsy.md.

python benchmarks/verbal_autopsy.py [PART ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import read

import pyquant as pq
from pyquant import epi

RULES = {"Maternal": {"sex": "female", "age": (15, 49)}, "Prostate cancer": {"sex": "male"}}


def simulated(n_gold, n_deaths, seed):
    return (
        epi.simulate_deaths(n_gold, random_state=seed),
        epi.simulate_deaths(n_deaths, "community", random_state=seed),
    )


def population_fractions(by):
    deaths = epi.simulate_deaths(400_000, "community", random_state=10**6)
    return (deaths.groupby(by)["cause"] if by else deaths["cause"]).value_counts(normalize=True)


def judge(result, truth):
    """Over the causes that occur in each group."""
    found = result.conf_int().join(result.params)
    truth = truth.reindex(found.index)
    found, truth = found[truth.notna()], truth.dropna()
    return {
        "coverage": truth.between(found["conf_low"], found["conf_high"]).mean(),
        "width": (found["conf_high"] - found["conf_low"]).mean(),
        "error": (found["estimate"] - truth).abs().mean(),
    }


def report(title, rows):
    means = pd.DataFrame(rows).mean()
    print(f"{title:56}", *(f"{name} {value:.3f} " for name, value in means.items()), flush=True)


def redrawn_study(deaths, n_gold, n_deaths, seed):
    """A random gold standard, and other deaths drawn to fractions uniform on the simplex."""
    rng, shuffled = np.random.default_rng(seed), deaths.sample(frac=1, random_state=seed)
    gold, rest = shuffled[:n_gold], shuffled[n_gold:]
    sizes = rest["cause"].value_counts()
    truth = pd.Series(rng.dirichlet(np.ones(len(sizes))), sizes.index)
    chances = rest["cause"].map(truth / sizes)
    return gold, rest.sample(n_deaths, weights=chances, replace=True, random_state=seed), truth


def phmrc():
    return read("phmrc_adult").drop(columns=["site", "age_years", "sex"]).fillna(0)


def subgroups(repeats=40):
    groupings = (["site"], ["site", "sex"], ["site", "sex", "age_group"])
    truths, rows = list(map(population_fractions, groupings)), []
    for seed in range(repeats):
        gold, deaths = simulated(1000, 1000, seed)
        options = {"method": epi.fit_causes(gold, deaths), "restrict": RULES}
        results = [epi.cause_fractions(gold, deaths, by=by, **options) for by in groupings]
        rows.append(list(map(judge, results, truths)))
    for by, own in zip(groupings, zip(*rows, strict=True), strict=True):
        report(f"Simulated, by {', '.join(by)}", own)


def _corrected(gold, deaths, truth, tools, **options):
    """Accuracy is 1 less half the summed errors. Several tools are set against the last."""
    result = epi.correct_causes(gold, deaths.drop(columns="cause"), assigned=tools, **options)
    said = deaths[tools[-1]].replace("Undetermined", None).value_counts(normalize=True)
    estimates = {"tool": said, "corrected": result.params}
    errors = {name: truth.sub(own, fill_value=0).abs().sum() for name, own in estimates.items()}
    accuracies = {name: 1 - error / 2 for name, error in errors.items()}
    return accuracies | judge(result, truth[truth >= 0.01])


def sierra_leone():
    deaths = read("gold_sierra_leone").rename(columns={"label": "cause"})
    return deaths.rename(columns=lambda name: name.removeprefix("predicted_"))


def transfers(deaths, rng):
    """The deaths that a gold standard is drawn from, and those to estimate."""
    adults, children = (deaths[deaths["age_group"] == age] for age in ("adult", "child"))
    for name, table, first in (
        ("a later round", adults, adults["site"] == "round1"),
        ("a later round of children", children, children["site"] == "round1"),
        ("older adults", adults, adults["age_range"] < "45"),
        ("younger adults", adults, adults["age_range"] >= "45"),
    ):
        yield name, table[first], table[~first]
    yield "other fractions", *redrawn_study(adults, 1500, 1000, rng.integers(2**31))[:2]


def correction(repeats=10):
    deaths, rows = sierra_leone(), {}
    for seed in range(100, 100 + repeats):
        rng = np.random.default_rng(seed)
        for name, source, target in transfers(deaths, rng):
            gold, truth = source.sample(300, random_state=rng), target["cause"].value_counts(True)
            for tools in (["interva5"], ["gpt5"], ["interva5", "insilicova", "gpt5"]):
                found = _corrected(gold, target, truth, tools, draws=400)
                rows.setdefault(f"{name}, {' + '.join(tools)}", []).append(found)
    for title, own in rows.items():
        report(title, own)
    truth = population_fractions([])
    for n_gold in (100, 400):
        studies = (simulated(n_gold, 1000, seed) for seed in range(4 * repeats))
        rows = [_corrected(*study, truth, ["assigned"], draws=400) for study in studies]
        report(f"Simulated tool, {n_gold} gold", rows)


def published_rates(repeats=40):
    """Each study draws its fractions, and its own rates from the published distribution."""
    rng = np.random.default_rng(100)
    tables = read("champs_error_rates").query("country == 'other' and tool == 'interva'")
    for age, table in tables.groupby("age_group"):
        rates, rows = table.pivot(index="true", columns="assigned", values="alpha"), []
        for _ in range(repeats):
            truth = pd.Series(rng.dirichlet(np.ones(len(rates))), rates.index)
            chances = truth @ np.array([rng.dirichlet(own) for own in rates.to_numpy()])
            deaths = pd.DataFrame(
                {"said": rng.choice(rates.columns, 1200, p=chances), "cause": None}
            )
            rows.append(_corrected(None, deaths, truth, ["said"], error_rates=rates, draws=400))
        report(f"CHAMPS rates of InterVA, {age}", rows)


def simplex(repeats=30):
    """ACC's intervals for 16 causes, before and after they are cut."""
    adults, tool = sierra_leone().query("age_group == 'adult'"), "interva5"
    common = adults["cause"].value_counts().index[:16]
    adults, rows = adults[adults["cause"].isin(common) & adults[tool].isin(common)], {}
    for seed in range(repeats):
        gold, deaths, truth = redrawn_study(adults, 1500, 1500, seed)
        result = pq.ACC("precomputed").fit(gold[tool], gold["cause"]).quantify(deaths[tool])
        cut, truth = result.uncertainty.intervals, truth[result.params.index]
        for name, intervals in {"uncut": cut.inner, "cut": cut}.items():
            low, high = intervals.bounds(0.05)
            found = {"coverage": truth.between(low, high).mean(), "width": np.mean(high - low)}
            rows.setdefault(name, []).append(found | {"from 0 to 1": np.sum(high - low == 1)})
    for name, own in rows.items():
        report(f"ACC on InterVA's causes, {name}", own)


def _king_lu(gold, deaths, truth, **options):
    symptoms = gold.select_dtypes("number").columns
    model = pq.KingLu(**options).fit(gold[symptoms], gold["cause"])
    result = model.quantify(deaths[symptoms], replicates=50, diagnose=False)
    plain = (result.params - truth).abs() <= 1.96 * result.bse
    return judge(result, truth) | {"within 1.96 SE": plain.mean()}


def king_lu():
    truth, deaths = population_fractions([]), phmrc()
    for size in (8, 16):
        studies = (simulated(1000, 1000, seed) for seed in range(30))
        rows = [_king_lu(*study, truth, subset_size=size, n_subsets=30) for study in studies]
        report(f"Simulated, 30 subsets of {size}", rows)
    rows = [_king_lu(*redrawn_study(deaths, 5000, 1000, seed)) for seed in range(4)]
    report("PHMRC, 300 subsets of 16", rows)


def biased_symptoms(repeats=40):
    options, rows = {"subset_size": 8, "n_subsets": 30}, []
    for seed in range(repeats):
        gold, deaths = simulated(1000, 1000, seed)
        prompted = np.random.default_rng(seed).random(len(deaths)) < 0.25
        biased = deaths.assign(fever=deaths["fever"].mask(prompted, 1))
        fair, found = (epi.biased_symptoms(gold, own, **options) for own in (deaths, biased))
        rows.append({"false alarm": len(fair) > 0, "found": "fever" in set(found["symptom"])})
    report("Simulated, fever in a quarter more", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", pq.PyquantWarning)
    functions = (correction, published_rates, simplex, subgroups, king_lu, biased_symptoms)
    parts = {part.__name__: part for part in functions}
    for name in sys.argv[1:] or parts:
        parts[name]()
