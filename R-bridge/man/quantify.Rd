\name{quantify}
\alias{quantify}
\alias{predict.pyquant_model}
\title{Estimate the shares in unlabelled rows}
\description{\code{quantify} gives estimates with errors and intervals, and \code{predict} the bare
estimates.}
\usage{
quantify(object, newdata, ...)
\method{predict}{pyquant_model}(object, newdata, samples = NULL, ...)
}
\arguments{
\item{object}{A model from \code{\link{quantifier}}.}
\item{newdata}{Rows like those of the fit. Columns are matched by name. For \code{quantify}, also a
  design of the survey package.}
\item{samples}{A list of vectors of row numbers, each to be estimated.}
\item{\dots}{\code{by} (groups to estimate, as in \code{~region + sex}), \code{weights},
  \code{freq_weights}, \code{strata}, \code{clusters} and \code{costs}, each a one-sided formula,
  column names or values. Also \code{estimand} (\code{"population"} or \code{"sample"}),
  \code{cov_type}, \code{replicates}, \code{diagnose}, and a task's own, such as \code{quantiles}.}
}
\section{Surveys}{
A design from \code{svydesign} or \code{svrepdesign} gives its stages, finite population
corrections, calibration and replicate weights to the errors. The options
\code{survey.lonely.psu} and \code{survey.ultimate.cluster} apply. A \code{subset} of a design is
estimated as a domain. Designs with two phases or \code{pps} are refused. See also
\code{\link{totals}}.
}
\value{A \code{\link{pyquant_result}}. From \code{predict}, a named vector, or with \code{samples} a
matrix with a row for each.}
\examples{
fit <- quantifier(Species ~ ., iris[c(TRUE, FALSE), ], method = "PACC")
new <- transform(iris[c(FALSE, TRUE), ], plot = c("east", "west", "west"), w = c(1, 2, 3))
quantify(fit, new, by = ~plot, weights = ~w)
predict(fit, new, samples = list(first = 1:40, last = 36:75))
}
