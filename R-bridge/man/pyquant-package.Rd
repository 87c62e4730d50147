\name{pyquant-package}
\alias{pyquant-package}
\alias{pyquant}
\docType{package}
\title{Class shares in unlabelled data, with standard errors}
\description{
Estimates what share of a population falls in each class, from a model's outputs. Run
\code{\link{install_pyquant}} once first. Then the route depends on the true labels that you have.
\describe{
\item{For a drawn few rows of the same table}{\code{\link{quantify}(gold ~ model, data)}. See
  \code{vignette("audit")}, and \code{\link{choose_rows}} to draw them.}
\item{For rows from elsewhere}{Fit a \code{\link{quantifier}}, then \code{\link{quantify}} the new
  rows. \code{vignette("survey", "pyquant")} shows both routes.}
\item{None, but the model's error rates are known}{\code{\link{prevalence}} and
  \code{\link{correct_causes}}. See \code{vignette("verbal-autopsy")}.}
}
}
\section{Values}{
\code{NA} of any type is missing, factors keep their level order, and \code{5} serves for
\code{5L}. Where an option tells the fraction 1.0 from the count, write \code{I(1)}. Where it needs
a sequence of just one value, write \code{list(8)}.
}
\section{Random numbers}{
Estimators default to \code{random_state = 0}, so each run gives the same numbers, and the same as
in Python. With \code{random_state = NULL} the seed is drawn from R's stream, and follows
\code{\link{set.seed}}.
}
\section{Conditions}{
Errors have the class \code{pyquant_error}. Warnings have \code{pyquant_warning} and a narrower
class: \code{pyquant_data_warning}, \code{pyquant_assumption_warning},
\code{pyquant_identification_warning}, \code{pyquant_convergence_warning} or
\code{pyquant_storage_warning}. A result keeps its warnings and those of its model, R's own among
them, in \code{x$warnings}.
}
