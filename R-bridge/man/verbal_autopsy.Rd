\name{verbal_autopsy}
\alias{verbal_autopsy}
\alias{read_deaths}
\alias{simulate_deaths}
\alias{cause_fractions}
\alias{fit_causes}
\alias{likeliest_causes}
\alias{correct_causes}
\alias{csmf_accuracy}
\alias{validate_sites}
\alias{validate_resampled}
\title{Verbal autopsy, step by step}
\description{
Estimates the fractions of deaths due to each cause, from interviews about those deaths and about
others whose cause is known. The example goes through a study, on simulated deaths.
\enumerate{
\item \code{read_deaths} turns WHO, ODK or PHMRC answers into symptoms.
\item \code{validate_resampled} and \code{validate_sites} measure a method on the deaths of known
  cause. Trust the second more: it holds out whole sites.
\item \code{cause_fractions} estimates the fractions, and \code{likeliest_causes} lists causes for
  each death. \code{fit_causes} lets them share one fit.
\item \code{correct_causes} instead corrects the causes that other tools assigned, by a gold
  standard or by published \code{error_rates}.
}
If a drawn part of \code{deaths} has its cause filled in, the fractions rest on that draw and need
no \code{gold}. \code{vignette("verbal-autopsy")} compares the routes.
}
\usage{
read_deaths(source, coding = NULL, ...)
simulate_deaths(n_deaths = 1000, setting = "hospital", random_state = NULL)
validate_resampled(gold, ...)
validate_sites(gold, ...)
fit_causes(gold, deaths, ...)
cause_fractions(gold = NULL, deaths, ...)
likeliest_causes(gold, deaths, ...)
correct_causes(gold = NULL, deaths = NULL, assigned, ...)
csmf_accuracy(true, estimate, ...)
}
\arguments{
\item{source}{A path or a data frame of answers.}
\item{coding}{How they are coded: \code{"who2012"}, \code{"who2016"}, \code{"who2022"},
  \code{"odk"}, \code{"phmrc"}, \code{"phmrc-short"} or \code{"binary"}.}
\item{n_deaths, setting}{How many deaths to simulate, in the \code{"hospital"} or the
  \code{"community"}.}
\item{random_state}{A seed. By default it follows \code{\link{set.seed}}.}
\item{gold, deaths}{Deaths of known cause, and those to estimate, as \code{read_deaths} gives them.
  For fractions, \code{deaths} may be a grouped table or a design of the survey package.}
\item{assigned}{For each tool, the column with its causes, a table of them, or a fit of the openVA
  package.}
\item{true, estimate}{Fractions named by cause. \code{estimate} may be a result without groups.}
\item{\dots}{The options that \code{\link{pyquant_help}} lists under the function's name. Columns
  may be given as formulas.}
}
\value{A \code{\link{pyquant_result}} for fractions, a model from \code{fit_causes}, a number from
\code{csmf_accuracy}, and otherwise a data frame.}
\examples{
# With files of your own: hospital <- read_deaths("gold.csv", "who2016", cause = "cause")
set.seed(1)
hospital <- simulate_deaths(1000, "hospital")
community <- simulate_deaths(600, "community")

# How well does the method do where the causes are known?
validate_resampled(hospital, method = "PACC", splits = 2, draws = 10)

# Fractions at each site, given who can die of what.
rules <- list(
  Maternal = list(sex = "female", age = c(12, 49)),
  "Prostate cancer" = list(sex = "male")
)
fit <- fit_causes(hospital, community, method = "PACC")
est <- cause_fractions(hospital, community, method = fit, by = ~site, restrict = rules)
summary(est)
plot(est)

# Do the hospital's symptoms fit the community's, and do the sites differ?
diagnostics(est)
difference(est, correction = "holm")

# The likeliest causes of each death.
head(likeliest_causes(hospital, community, method = fit, restrict = rules, top = 2))

# The simulation knows the truth, so the estimate can be scored.
overall <- cause_fractions(hospital, community, method = fit)
csmf_accuracy(proportions(table(community$cause)), overall)
}
