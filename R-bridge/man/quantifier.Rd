\name{quantifier}
\alias{quantifier}
\alias{quantifier.formula}
\alias{quantifier.default}
\alias{print.pyquant_model}
\alias{summary.pyquant_model}
\title{Fit a quantifier on labelled rows}
\description{Learns to estimate class shares, costs, or the distribution of a number.}
\usage{
quantifier(x, ...)
\method{quantifier}{formula}(formula, data, method = NULL, ...)
\method{quantifier}{default}(x, y, method = NULL, ...)
\method{summary}{pyquant_model}(object, ...)
}
\arguments{
\item{formula}{The label, then the features. Terms such as \code{log(a)} work; interactions do not.
  \code{~ words(review)} uses the words of a text column. The dot leaves out columns that are given
  as weights, groups, strata, clusters or costs.}
\item{data}{A data frame, or a design of the survey package.}
\item{x}{A data frame, a matrix, a sparse matrix, or a vector of texts or scores.}
\item{y}{The labels.}
\item{object}{A fitted quantifier.}
\item{method}{A name from \code{\link{list_methods}}, an estimator for another task (see below), or
  a \code{\link{component}}. The default is \code{"Auto"}.}
\item{\dots}{The method's options, which \code{\link{pyquant_help}} lists. \code{classifier} may be
  an R model: see \code{\link{r_classifier}}. Also \code{weights}, \code{freq_weights},
  \code{groups} (sites), \code{by}, \code{strata}, \code{clusters} and \code{costs}, each
  a one-sided formula, a column name or a vector; and \code{validation}, held-out rows as a data
  frame or as \code{list(x, y)}.}
}
\details{
No row is dropped: features may be \code{NA}, and a missing label is an error. An empty text counts
as \code{NA}. Classes are in the
order of a factor's levels, less any that have no rows. Other labels are sorted, texts by code
point whatever the locale.

When \code{\link{quantify}} is given groups, it learns each one's error rates from the column of
that name in \code{data}. A stored model keeps only the columns that are named here as \code{by}.
}
\section{Scores from any model}{
With \code{classifier = "precomputed"}, the features are another model's predictions for rows that
it was not fitted on: labels, the second class's probability, or a column for each class. Columns
are matched by name, with or without a prefix such as \code{.pred_}. Text labels are then ordered as
\code{factor} orders them, as they were for that model.
}
\section{Other tasks}{
Ordered classes: \code{"OrdinalACC"}, \code{"OrdinalPACC"}, \code{"OrdinalEMQ"}, \code{"FrankHall"},
\code{"OQT"}. Costs: \code{"CT"}, \code{"GUT"}, \code{"CAQ"}, \code{"PCAQ"}, \code{"MMAQ"},
\code{"MSPCAQ"}, \code{"ClassTotals"}. Numeric outcomes: \code{"RS"}, \code{"ARS"},
\code{"BinnedRS"}, \code{"LARS"}. Choosing options: \code{"GridSearch"}, \code{"RandomSearch"}.
}
\section{Saving}{
A model survives \code{\link{saveRDS}} and a restart. It holds the bytes of pyquant's model file,
which later releases open. Printing a model says whether it holds training rows.
As for any R model, a formula written inside a function takes that
function's variables with it. \code{cov_type = "refit"} needs a model fitted in this session.
}
\value{A \code{pyquant_model}, with the elements \code{method}, \code{classes} and
\code{training_shares}. Where it has a classifier, its \code{summary} has that classifier's
\code{accuracy} on held-out rows, the recall and precision of the \code{classes}, and the matrix of
\code{error_rates}.}
\seealso{\code{\link{quantify}}, \code{\link{write_model}}}
\examples{
train <- iris[c(TRUE, FALSE), ]
new <- iris[c(FALSE, TRUE), ][16:75, ]
fit <- quantifier(Species ~ ., train, method = "PACC", cv = 3)
summary(fit)
quantify(fit, new)

# Scores from a glm, which is fitted on rows of its own.
model <- glm(case ~ spontaneous + induced, binomial, infert[c(TRUE, FALSE), ])
held_out <- infert[c(FALSE, TRUE), ]
scores <- predict(model, held_out, type = "response")
quantifier(scores, held_out$case, method = "EMQ", classifier = "precomputed")

# The distribution of a number.
quantify(quantifier(Petal.Width ~ Petal.Length, train, method = "RS"), new, quantiles = 0.5)
}
