\name{prevalence}
\alias{prevalence}
\alias{correct_counts}
\alias{plan_study}
\title{Screening tests, and the size of a study}
\description{
\code{prevalence} corrects the share of positives for a test's errors, and \code{correct_counts}
does so for several classes. \code{plan_study} finds the least study that gives intervals of a
width.
}
\usage{
prevalence(positives, tested, sensitivity, specificity, ...)
correct_counts(confusion, predicted, truth, ...)
plan_study(width, ...)
}
\arguments{
\item{positives, tested}{Counts, or named vectors with a count for each group.}
\item{sensitivity, specificity}{A known rate, or \code{c(correct, tested)} from a study. For
  each group its own, a vector or list named by group. For several studies to pool, a data frame
  with the columns \code{correct} and \code{tested}.}
\item{confusion}{A square table of labelled rows.}
\item{predicted}{The counts of each predicted class among the unlabelled rows.}
\item{truth}{\code{"rows"} or \code{"columns"}: where the table has the true classes.}
\item{width}{The interval's width, end to end.}
\item{\dots}{The options that \code{\link{pyquant_help}} lists for \code{"prevalence"},
  \code{"correct_counts"} and \code{"plan"}. For \code{prevalence}, \code{population} gives the
  groups' sizes, and so the prevalence in all of them together.}
}
\value{A \code{\link{pyquant_result}}. A plan also has \code{labelled} and \code{unlabelled}.}
\examples{
prevalence(120, 1000, sensitivity = c(90, 100), specificity = c(190, 200))
confusion <- rbind(ill = c(ill = 90, well = 10), well = c(ill = 10, well = 190))
correct_counts(confusion, c(ill = 120, well = 880), truth = "rows")
plan_study(0.1, sensitivity = 0.9, specificity = 0.95, prevalence = 0.1)
}
