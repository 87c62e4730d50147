\name{side_by_side}
\alias{side_by_side}
\alias{model_accuracy}
\title{What an audit says about the models}
\description{
\code{side_by_side} sets each model's own count and the labels alone beside the estimate.
\code{model_accuracy} estimates each model's accuracy, and each class's recall and precision, in the
whole table. The result's \code{effective_labels} is how many labels alone would be as precise.
}
\usage{
side_by_side(x)
model_accuracy(x, level = 0.95)
}
\arguments{
\item{x}{The result of an audit by \code{\link{quantify}}.}
\item{level}{The confidence level.}
}
\value{A data frame. A model that gives no answer for a row counts as wrong there.}
\examples{
set.seed(1)
flowers <- transform(iris, rule = cut(Petal.Length, c(0, 2.5, 4.5, 7), levels(Species)))
flowers$Species[sample(150, 100)] <- NA
est <- quantify(Species ~ rule, data = flowers)
side_by_side(est)
model_accuracy(est)
}
