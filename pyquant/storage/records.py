"""The parts of models and results that are dataclasses, each under its name in the files.

Released files rest on these names and fields, so they never change. When a class moves, change
its path. When it renames a field, write `stored:attribute`. A field added later needs a default
that gives earlier files their meaning.
"""

import dataclasses
import pkgutil
from dataclasses import dataclass
from typing import Any

from pyquant.storage.tree import Kind, NewerFormatError


@dataclass(frozen=True)
class Record:
    name: str
    path: str
    fields: str
    training_rows: str = ""
    reduced_by: str = ""  # a method that leaves out what must not be stored

    @property
    def attributes(self) -> dict[str, str]:
        return {field.partition(":")[0]: field.rpartition(":")[2] for field in self.fields.split()}

    def parts(self, value: Any) -> dict[str, Any]:
        value = getattr(value, self.reduced_by)() if self.reduced_by else value
        declared = {field.name for field in dataclasses.fields(value) if field.init}
        if lost := declared - set(self.attributes.values()):
            raise NotImplementedError(f"The record {self.name!r} does not list {sorted(lost)}.")
        return {stored: getattr(value, name) for stored, name in self.attributes.items()}

    def build(self, **parts: Any) -> Any:
        if unknown := set(parts) - set(self.attributes):
            raise NewerFormatError(f"the field {min(unknown)!r} of {self.name!r}")
        home = pkgutil.resolve_name(f"pyquant.{self.path}")
        return home(**{self.attributes[stored]: part for stored, part in parts.items()})

    def kind(self) -> Kind:
        return Kind(self.name, f"pyquant.{self.path}", self.parts, self.build, self.training_rows)


MODEL_RECORDS = [
    Record(
        "rows", "design.labelled.Labelled", "X labels classes design groups positions covariates"
    ),
    Record(
        "covariates", "design.covariates.Covariates", "table rows declared", reduced_by="anonymous"
    ),
    Record("design", "design.stratified.StratifiedDesign", "weights counts strata clusters empty"),
    Record(
        "replicate_design",
        "design.replicated.ReplicateDesign",
        "weights counts strata clusters empty changes scales mse df",
    ),
    Record("columns", "data.tables.Columns", "names count"),
    Record("inputs", "data.inputs.Inputs", "columns text single missing ranges"),
    Record("features", "scores.scorers.FeatureScorer", "encoder", training_rows="encoder"),
    Record("outputs", "scores.scorers.OutputScorer", "output wanted columns prior calibration"),
    Record("classifier", "scores.classifiers.ClassifierOutput", "classifier classes kind"),
    Record(
        "precomputed",
        "scores.precomputed.PrecomputedOutput",
        "classes kind names width first_class answers table",
    ),
    Record("calibration", "scores.calibration.Calibration", "slopes intercepts"),
    Record(
        "neighbors",
        "methods.neighbors.NeighborVote",
        "encoder rows labels weights count metric n_jobs",
        training_rows="rows",
    ),
    Record(
        "retraining",
        "methods.iterative.RetrainingScorer",
        "first data held_out",
        training_rows="data",
    ),
    Record(
        "member",
        "methods.ensemble.members.Member",
        "scorer training_shares seed validated positions weights shape dtype is_sparse",
    ),
    Record("ensemble", "methods.ensemble.EnsembleScorer", "members categories"),
    Record("one_vs_all", "methods.ensemble.one_vs_all.OneVsAllScorer", "members reader"),
    Record(
        "linear_votes", "methods.svm.rule.LinearVotes", "encoder coefficients intercept on_boundary"
    ),
    Record("tree", "methods.trees.Tree", "columns features thresholds children labels transfers"),
    Record("tree_votes", "methods.trees.TreeVotes", "encoder trees n_classes"),
    Record("quanet", "methods.quanet.QuaNetScorer", "embedder weights validation_losses"),
    Record(
        "embedder",
        "methods.quanet.embeddings.Embedder",
        "posteriors encoder projection",
        training_rows="encoder",
    ),
    Record(
        "chosen", "evaluation.search.ChosenScorer", "scorer seed candidates best scores failures"
    ),
    Record("costs", "tasks.cost_base.FittedCosts", "scorer validation costs inputs"),
    Record("predictor", "tasks.regressors.Predictor", "regressor columns"),
    Record("outcomes", "tasks.regressors.FittedRegressor", "predictor held_out y design inputs"),
    Record("graph", "tasks.graphs.Network", "adjacency nodes labels classes order", "adjacency"),
    Record("shift_check", "inference.shift.ShiftCheck", "features scores"),
    Record("feature_check", "inference.shift.FeatureCheck", "encoder chosen profiles"),
    Record("score_check", "inference.shift.ScoreCheck", "cuts margin profiles"),
    Record(
        "class_profiles",
        "inference.diagnostics.ClassProfiles",
        "names centre scale means mean_variances unmixing blind mean_covariance spread df",
    ),
    Record(
        "auto",
        "methods.auto.scorer.AutoScorer",
        "encoder classifier stack check novelty spread",
    ),
    Record("learners", "methods.auto.learners.Learners", "linear forest kernel"),
    Record(
        "kernel_ridge",
        "scores.kernel_ridge.KernelRidge",
        "frequencies phases coefficients intercepts penalty",
    ),
    Record("linear", "scores.linear.Logistic", "coefficients intercepts inverse_penalty"),
    Record(
        "forest", "scores.forest.Forest", "roots columns thresholds links labels shares n_classes"
    ),
    Record("stack", "scores.calibration.Stack", "slopes intercepts"),
    Record("novelty", "methods.auto.novelty.Novelty", "whitening centres limit rates"),
    Record(
        "group_spread",
        "methods.auto.spread.GroupSpread",
        "n_groups count effect mean_error near scale",
    ),
]

RESULT_FIELDS = (
    "index estimates uncertainty method cov_type estimand nobs "
    "n_training notes warnings quantity diagnostics training_shares sizes"
)
RESULT_RECORDS = [
    Record("result", "results.result.Result", RESULT_FIELDS),
    Record(
        "comparison", "results.result.Comparison", f"{RESULT_FIELDS} pvalues:_pvalues correction"
    ),
    Record(
        "audit_result",
        "audit.result.AuditResult",
        f"{RESULT_FIELDS} effective_labels counts:_counts alone:_alone accuracy:_accuracy",
    ),
    Record("accuracy", "audit.accuracy.Accuracy", "models rates errors steps df"),
    Record(
        "audit_intervals",
        "audit.intervals.AuditIntervals",
        "estimates variances moments steps table_steps df possible_ends",
    ),
    Record("plan", "planning.Plan", f"{RESULT_FIELDS} labelled:_labelled"),
    Record("ordinal_result", "tasks.results.OrdinalResult", f"{RESULT_FIELDS} ratings:_ratings"),
    Record(
        "regression_result",
        "tasks.results.RegressionResult",
        f"{RESULT_FIELDS} values:_values masses:_masses offsets:_offsets jitters:_jitters",
    ),
    Record(
        "uncertainty",
        "inference.request.Uncertainty",
        "covariance training_variance intervals sources notes centres target_covariance",
    ),
    Record("covariance", "design.covariance.Covariance", "local factors signs"),
    Record(
        "diagnostics",
        "inference.diagnostics.Diagnostics",
        "statistic df pvalue effect_size features confusable groups",
    ),
    Record(
        "score_intervals", "inference.intervals.ScoreIntervals", "estimates centres curves df slack"
    ),
    Record("posterior_intervals", "inference.intervals.PosteriorIntervals", "draws"),
    Record("wald_intervals", "inference.intervals.WaldIntervals", "estimates errors df"),
    Record(
        "limited_intervals", "inference.intervals.LimitedIntervals", "inner unknown lower upper"
    ),
    Record("credible_intervals", "inference.posterior.CredibleIntervals", "shortest estimates"),
    Record(
        "rogan_gladen_intervals",
        "inference.rogan_gladen.RoganGladen",
        "apparent tested accuracy labelled",
    ),
    Record(
        "allocated_intervals",
        "epi.allocation.AllocatedIntervals",
        "inner inner_estimates source estimates scales variances rarity possible",
    ),
    Record("quantile_intervals", "inference.quantiles.QuantileIntervals", "draws estimates"),
    Record(
        "simplex_intervals", "inference.simplex_bounds.SimplexIntervals", "inner wide above below"
    ),
    Record("spanning_intervals", "inference.intervals.SpanningIntervals", "own other"),
    Record(
        "stretched_intervals",
        "inference.stretch.StretchedIntervals",
        "inner shifts moves lower upper",
    ),
    Record(
        "logit_result",
        "logit.result.LogitResult",
        f"{RESULT_FIELDS} classes formula:_formula terms:_terms effects:_effects",
    ),
    Record("formula", "logit.formula.Formula", "text levels constants"),
    Record("marginal_effects", "logit.margins.MarginalEffects", "terms values slopes shifts"),
    Record("logit_intervals", "logit.result.LogitIntervals", "logits errors df"),
    Record("margins", "inference.contrasts.Margins", "intervals estimates centres errors"),
    Record(
        "contrast_intervals",
        "inference.contrasts.ContrastIntervals",
        "margins matrix errors lower upper",
    ),
    Record("ratio_intervals", "inference.contrasts.RatioIntervals", "margins top bottom cross"),
    Record(
        "shift_intervals",
        "methods.auto.errors.ShiftIntervals",
        "inner replaced estimates errors own_df",
    ),
]
