"""How common is malignancy in a new set of tumours, judged by a weak classifier?

The data are the Wisconsin diagnostic breast cancer measurements (Wolberg, Street and Mangasarian,
1995) that scikit-learn ships. Three measurements are used, so that the classifier makes errors.
"""

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyquant as pq

data = load_breast_cancer(as_frame=True)
tumours = data.data[["mean texture", "mean smoothness", "mean compactness"]].assign(
    diagnosis=data.target_names[data.target]
)

# Labelled: half of the tumours. Unlabelled: a referral clinic that sees few of the benign ones.
labelled, rest = tumours.iloc[::2], tumours.iloc[1::2]
benign = rest.diagnosis == "benign"
clinic = pd.concat([rest[~benign], rest[benign].iloc[::6]])
unlabelled = clinic.drop(columns="diagnosis")


def show(title: str, result: pq.Result) -> None:
    low, high = result.conf_int().loc["malignant"]
    print(f"{title:26}{result.params['malignant']:.3f}   95% interval {low:.3f} to {high:.3f}")


truth = (clinic.diagnosis == "malignant").mean()
print(f"Malignant among {len(clinic)} new tumours, learning from {len(labelled)} labelled ones\n")
print(f"{'truth':26}{truth:.3f}")
for title, method in (("naive count (CC)", "CC"), ("corrected estimate (PACC)", "PACC")):
    result = pq.estimate(labelled, unlabelled, label="diagnosis", method=method)
    show(title, result)

# An audit: the model has labelled every new tumour, and a random 40 have their true diagnosis.
model = make_pipeline(StandardScaler(), LogisticRegression())
model.fit(labelled.drop(columns="diagnosis"), labelled.diagnosis)
coded = pd.DataFrame(
    {
        "score": model.predict_proba(unlabelled)[:, 1],
        "checked": clinic.diagnosis.sample(40, random_state=0).reindex(clinic.index).to_numpy(),
    }
)
audit = pq.estimate(coded, label="checked", scores="score", estimand="sample")
show("audit of 40 of them", audit)
print(f"\n{result.summary()}")
