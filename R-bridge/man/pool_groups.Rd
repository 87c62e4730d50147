\name{pool_groups}
\alias{pool_groups}
\title{Let small groups borrow strength}
\description{
Estimates each group as \code{\link{quantify}} does, and shrinks it toward a model of all the groups:
the further, the less its own rows say. Groups that are numbers or dates borrow from their
neighbours, which gives a trend. It is the same as \code{quantify(..., pool = TRUE)}.

The intervals count the shrinkage. They hold on average over the groups, and less often for a group
that is truly unlike the rest.
}
\usage{
pool_groups(object, ...)
}
\arguments{
\item{object}{A formula, a model or a table, as for \code{\link{quantify}}.}
\item{\dots}{Its other arguments. They must give groups, as \code{by} or in a grouped table.}
}
\value{A \code{\link{pyquant_result}}. Its \code{plot} draws a trend as a line with a band.}
\references{Fay and Herriot (1979). Estimates of income for small places. \emph{Journal of the
American Statistical Association} 74, 269--277.}
\examples{
set.seed(1)
posts <- data.frame(week = rep(1:12, each = 100))
angry <- runif(1200) < plogis(-2 + posts$week / 6)
posts$model <- xor(angry, runif(1200) < 0.1)
posts$gold <- replace(angry, -sample(1200, 240), NA)
plot(pool_groups(gold ~ model, posts, by = ~week))
}
