\name{pyquant_result}
\alias{pyquant_result}
\alias{coef.pyquant_result}
\alias{vcov.pyquant_result}
\alias{nobs.pyquant_result}
\alias{confint.pyquant_result}
\alias{summary.pyquant_result}
\alias{print.pyquant_result}
\alias{as.data.frame.pyquant_result}
\alias{tidy.pyquant_result}
\alias{glance.pyquant_result}
\alias{plot.pyquant_result}
\alias{autoplot.pyquant_result}
\alias{SE}
\alias{tidy}
\alias{glance}
\title{Estimates with their errors}
\description{
A result is a plain list that survives \code{\link{saveRDS}}. All these methods work without Python,
except for intervals that are simultaneous or at a level other than 0.95: they are not the estimate
plus and minus a multiple of its error, so they are computed afresh.

Estimates are named by class, after any groups: \code{"north:malaria"}. In \code{glance},
\code{misfit} and \code{misfit.p.value} are the size and the test of \code{\link{diagnostics}}.
\code{SE} gives the standard errors, and hands any other object to the survey package's \code{SE}.

\code{plot} draws each estimate with its interval, and ggplot2's \code{autoplot} gives the same as a
ggplot. Five or more groups that are numbers or dates are drawn as a trend with a band.
}
\usage{
\method{coef}{pyquant_result}(object, ...)
\method{vcov}{pyquant_result}(object, ...)
\method{nobs}{pyquant_result}(object, ...)
\method{confint}{pyquant_result}(object, parm, level = 0.95, simultaneous = FALSE, ...)
\method{summary}{pyquant_result}(object, level = 0.95, ...)
\method{print}{pyquant_result}(x, digits = 4, ...)
\method{as.data.frame}{pyquant_result}(x, ..., level = 0.95)
\method{tidy}{pyquant_result}(x, conf.int = FALSE, conf.level = 0.95, ...)
\method{glance}{pyquant_result}(x, ...)
\method{plot}{pyquant_result}(x, level = 0.95, main = NULL, xlab = NULL, xlim = NULL,
     col = NULL, pch = 19, ...)
\method{autoplot}{pyquant_result}(object, level = 0.95, ...)
SE(object, ...)
}
\arguments{
\item{object, x}{A result.}
\item{parm}{Names or positions of estimates.}
\item{level, conf.level}{The confidence level.}
\item{simultaneous}{Whether the intervals are to hold all at once.}
\item{conf.int}{Whether to include the intervals.}
\item{digits}{The number of decimals.}
\item{main, xlab, xlim, col, pch}{As in \code{\link[graphics]{plot.default}}, with a colour for each
  group.}
\item{\dots}{Further graphical parameters for \code{plot}; otherwise unused.}
}
\seealso{\code{\link{difference}} for comparisons and tests.}
\examples{
fit <- quantifier(Species ~ ., iris[c(TRUE, FALSE), ], method = "PACC")
est <- quantify(fit, iris[c(FALSE, TRUE), ][16:75, ])
summary(est)
confint(est, level = 0.9)
tidy(est, conf.int = TRUE)
glance(est)
SE(est)
plot(est)
}
