\name{r_classifier}
\alias{r_classifier}
\title{Use an R model as the classifier}
\description{
The \code{classifier} of \code{\link{quantifier}} may be a function such as \code{glm},
\code{nnet::multinom} or \code{ranger::ranger}, or a parsnip model. It is fitted on each fold to
learn its errors on rows that it has not seen, and then on all rows. \code{r_classifier} is needed
only to give it options, or to say how it predicts.
}
\usage{
r_classifier(model, ..., probabilities = NULL)
}
\arguments{
\item{model}{A function that takes a formula and \code{data}, or a parsnip model that is not fitted.}
\item{\dots}{More arguments for the function. By default \code{glm} is binomial, and \code{ranger}
  grows a probability forest.}
\item{probabilities}{A \code{function(model, newdata)} that gives a column named for each class, or
  the second class's probability. By default, \code{predict} with the type that the model needs.}
}
\details{
The folds are those of any classifier. Copies of a row count as one row, each of \code{clusters}
stays on one side of a fold, and so does each of \code{groups} under a splitter such as
\code{cv = component("sklearn.model_selection.GroupKFold")}.

The function gets the formula \code{.label ~ .}, in which the labels are a factor with sorted
levels, and the terms of the quantifier's formula as columns. No row is lost: a missing number
becomes the median, with a column that flags it; a missing category is a level; and a level that the
fit has not seen counts as the commonest. Weights go to an argument called \code{weights} or
\code{case.weights}. The fit is seeded by \code{random_state}, and runs on one thread, so
\code{n_jobs} cannot be used.

Such a quantifier survives \code{\link{saveRDS}}, and needs the model's package to be used again.
Many R models hold their training rows, so protect it as you do those.
}
\value{A value for \code{classifier}.}
\examples{
fit <- quantifier(case ~ spontaneous + induced, infert, method = "PACC", classifier = glm)
summary(fit)

probit <- r_classifier(glm, family = binomial("probit"))
quantifier(case ~ spontaneous + induced, infert, method = "PACC", classifier = probit)
}
