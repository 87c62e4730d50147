\name{regress}
\alias{regress}
\alias{predict.pyquant_regression}
\alias{tidy.pyquant_regression}
\alias{marginal_effects}
\title{Regress the true class on covariates}
\description{
Estimates the logit, or multinomial logit, that the table would give if every row had its true
label. A regression of a model's own labels is biased by that model's errors; this one is corrected,
and its errors count the correction.
}
\usage{
regress(formula, data, scores = NULL, model = NULL, ...)
\method{tidy}{pyquant_regression}(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...)
\method{predict}{pyquant_regression}(object, newdata, interval = c("none", "confidence"), ...)
marginal_effects(x)
}
\arguments{
\item{formula}{As for \code{glm}, with no dot or offset. \code{gold ~ year + region} names true
  labels that are filled in for a drawn few rows. \code{~ year + region} needs \code{model}, and
  assumes label shift. Every factor, ordered or not, is compared with its first level.}
\item{data}{A data frame, or a design of the survey package. It may also come first.}
\item{scores}{What predicts the class, as on the right of an audit's formula in
  \code{\link{quantify}}: \code{~ gpt + llama}, or \code{~ words(text)}.}
\item{model}{In place of \code{scores}, a model from \code{\link{quantifier}}.}
\item{\dots}{For \code{regress}: \code{reference}, the class against which odds are taken, by
  default the first; \code{drop_missing}, to leave out rows that lack a covariate; and
  \code{estimand}, \code{common_rates} and the options of \code{\link{quantify}} that say how rows
  and labels were drawn.}
\item{x, object}{A result of \code{regress}.}
\item{conf.int, conf.level}{Whether to give intervals, and their level.}
\item{exponentiate}{Whether to give odds ratios. The standard errors stay on the log scale.}
\item{newdata}{A data frame of covariates.}
\item{interval}{Whether to give the shares with their errors and intervals.}
}
\value{
A \code{\link{pyquant_result}} of coefficients named \code{"class:term"}, for \code{summary},
\code{confint}, \code{plot}, \code{\link{contrast}} and \code{\link{wald_test}}.

\code{predict} gives a matrix of class shares, or with intervals a result by row and class.
\code{marginal_effects} gives a result with each covariate's average effect on each share. A term
such as \code{log(x)} is one covariate. \code{x + I(x^2)} is one too, but \code{poly} and splines
are refused.
}
\references{Egami, Hinck, Stewart and Wei (2023). Using imperfect surrogates for downstream
inference. \emph{NeurIPS}.}
\examples{
set.seed(1)
posts <- data.frame(age = runif(2000, 18, 80), region = c("north", "south"))
angry <- runif(2000) < plogis(-2 + 0.03 * posts$age)
posts$model <- xor(angry, runif(2000) < 0.1)
posts$gold <- replace(angry, -sample(2000, 400), NA)

fit <- regress(gold ~ age + region, posts, scores = ~model)
tidy(fit, conf.int = TRUE, exponentiate = TRUE)
predict(fit, data.frame(age = c(30, 60), region = "north"), interval = "confidence")
marginal_effects(fit)
}
