\name{quantify}
\alias{quantify}
\alias{quantify.default}
\alias{quantify.formula}
\alias{quantify.pyquant_model}
\alias{predict.pyquant_model}
\title{Estimate class shares}
\description{
With a formula, \code{quantify} is an \emph{audit}: models have labelled every row of one table, and
a drawn few of its rows have their true label too. Those correct the models, whatever their errors.

With a model from \code{\link{quantifier}}, it estimates the shares in other rows than it learnt
from, and assumes that a class looks alike in both. \code{predict} gives the bare estimates.
}
\usage{
quantify(object, ...)
\method{quantify}{formula}(formula, data, ...)
\method{quantify}{pyquant_model}(object, newdata, ...)
\method{predict}{pyquant_model}(object, newdata, samples = NULL, ...)
}
\arguments{
\item{object}{A model from \code{\link{quantifier}}. A table may stand here if a formula follows, as
  after a pipe.}
\item{formula}{On the left, the true labels, which are \code{NA} or empty in most rows. On the
  right, the models' predicted labels or scores, as in \code{gold ~ gpt + llama}. With no model,
  learn one from \code{features(age, sex)}, from \code{words(text)}, or from every other column with
  a dot. \code{gold ~ 1} uses the labels alone.}
\item{data}{A data frame, or a design of the survey package.}
\item{newdata}{Rows like those of the fit. Columns are matched by name. For \code{quantify}, also a
  design of the survey package.}
\item{samples}{A list of vectors of row numbers, each to be estimated.}
\item{\dots}{The options below, by name.}
}
\section{Options}{
Those that describe rows are each a one-sided formula, column names or values.
\describe{
\item{\code{by}}{Groups to estimate, as in \code{~region + sex}. The groups of a table from
  \code{dplyr::group_by} are taken as \code{by}. See also \code{\link{pool_groups}}.}
\item{\code{weights}, \code{freq_weights}, \code{strata}, \code{clusters}}{Sampling weights, counts
  of identical rows, and how the table's rows were sampled.}
\item{\code{label_strata}, \code{label_clusters}, \code{label_probability}}{How the labelled rows
  were drawn, unless at random: within these strata, in these whole clusters, or with these chances.
  A table from \code{\link{choose_rows}} brings its own.}
\item{\code{estimand}}{\code{"population"}, the default, for the population that the rows came from,
  or \code{"sample"} for these very rows.}
\item{\code{drop_missing}}{In an audit: leave out rows with no group, weight, stratum or cluster.}
\item{\code{labels}}{With a model: the true labels of a drawn few rows of \code{newdata}, which make
  it an audit.}
\item{\code{common_rates}}{With a model: assume that a class scores alike in every group. Otherwise
  each group's error rates are learnt, if the labelled rows have its column, or allowed for.}
\item{\code{cov_type}, \code{replicates}, \code{diagnose}}{With a model: how errors are computed,
  and whether label shift is tested. A task has its own too, such as \code{costs} and
  \code{quantiles}.}
}
}
\section{Surveys}{
A design from \code{svydesign} or \code{svrepdesign} gives its stages, finite population
corrections, calibration and replicate weights to the errors. The options
\code{survey.lonely.psu} and \code{survey.ultimate.cluster} apply. A \code{subset} of a design is
estimated as a domain. Designs with two phases or \code{pps} are refused. See also
\code{\link{totals}}.
}
\value{A \code{\link{pyquant_result}}. From \code{predict}, a named vector, or a matrix with a row
for each of \code{samples} or each group of a grouped table.}
\seealso{\code{vignette("audit")}, \code{\link{side_by_side}}, \code{\link{regress}}}
\examples{
# An audit: a rule of thumb labels every flower, and a botanist a random third.
set.seed(1)
flowers <- transform(iris, rule = cut(Petal.Length, c(0, 2.5, 4.5, 7), levels(Species)))
flowers$Species[sample(150, 100)] <- NA
summary(quantify(Species ~ rule, data = flowers))

# Labelled rows from elsewhere.
fit <- quantifier(Species ~ ., iris[c(TRUE, FALSE), ], method = "PACC")
new <- transform(iris[c(FALSE, TRUE), ], plot = c("east", "west", "west"), w = c(1, 2, 3))
quantify(fit, new, by = ~plot, weights = ~w)
predict(fit, new, samples = list(first = 1:40, last = 36:75))
}
