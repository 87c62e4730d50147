\name{totals}
\alias{totals}
\alias{standardise}
\title{Totals and standardised shares}
\description{
\code{totals} turns class shares into numbers in the population. \code{standardise} averages the
groups of a result by the counts of a standard population, as for age-standardised shares.
}
\usage{
totals(x, population = NULL)

standardise(x, population)
}
\arguments{
\item{x}{A result of \code{\link{quantify}}.}
\item{population}{A data frame with a column for each grouping and a last one for the counts, or a
  named vector if there is one grouping. For \code{totals} without groups, one number. By default
  \code{totals} takes the sizes from the weights of a survey design, and counts their error, as
  \code{survey::svytotal} does.}
}
\value{A \code{\link{pyquant_result}}.}
