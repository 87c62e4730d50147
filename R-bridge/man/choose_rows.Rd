\name{choose_rows}
\alias{choose_rows}
\encoding{UTF-8}
\title{Draw the rows to label}
\description{
Draws rows for a budget, or for a wanted width of the intervals. A row's chance is higher where the
models doubt or disagree, where its weight is large, and where its group is small. Every row keeps a
chance above zero. Fill in the chosen rows' labels and pass the whole table to
\code{\link{quantify}} or \code{\link{regress}}, which read the chances from it.
}
\usage{
choose_rows(formula, data, n = NULL, width = NULL, ..., random_state = NULL)
}
\arguments{
\item{formula}{The column to fill in, then the models' predicted labels or probabilities, as in
  \code{gold ~ gpt + llama}. The column is added if it is not there. Any labels in it must come from
  a random draw or an earlier call: they show where the models err, and stay chosen.}
\item{data}{A data frame. It may also come first.}
\item{n}{How many more rows to label.}
\item{width}{In place of \code{n}: how wide the widest interval is to be, from end to end. Until
  some rows have labels the plan does not count on the models, so a pilot round saves labels.}
\item{\dots}{\code{by}, \code{weights} and \code{estimand}, as they will be given to
  \code{\link{quantify}}; and \code{alpha}, for intervals at the level \code{1 - alpha}.}
\item{random_state}{A seed. By default it follows \code{\link{set.seed}}.}
}
\value{\code{data}, with two more columns: \code{chosen}, and each row's \code{chance} of being so.}
\references{Zrnic and \enc{Candès}{Candes} (2024). Active statistical inference. \emph{ICML}.}
\examples{
set.seed(1)
flowers <- transform(iris, p = plogis(4 * (Petal.Length - 4.9)))
sheet <- choose_rows(virginica ~ p, flowers, n = 50)
sheet$virginica[sheet$chosen] <- sheet$Species[sheet$chosen] == "virginica"
quantify(virginica ~ p, sheet)
}
