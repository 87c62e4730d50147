\name{read_assignments}
\alias{read_assignments}
\alias{read_error_rates}
\title{Other tools' causes of death, and their published error rates}
\description{
\code{read_assignments} takes the causes that InterVA, InSilicoVA, SmartVA, EAVA, Tariff or NBC
assigned, from an object that openVA fitted or from the file that the tool wrote. \code{read_error_rates} takes
the rates at which a tool confuses causes. Both feed \code{\link{correct_causes}}, which also takes a
fitted object as it is, for its top causes.
}
\usage{
read_assignments(source, name = NULL, probabilities = FALSE, ...)
read_error_rates(path, age_group = NULL, country = NULL, tool = NULL)
}
\arguments{
\item{source}{What \code{codeVA}, \code{InterVA5} or \code{insilico} returned, or a path or a data
  frame with a row for each death.}
\item{name}{What to call the tool. By default its own name, such as \code{"interva"}.}
\item{probabilities}{Give each cause's probability in place of the top cause. InterVA's are the
  likelihoods of its three causes, and the rest is undetermined. Published error rates are those of
  top causes.}
\item{\dots}{How a file was saved, such as \code{sep} and \code{encoding}.}
\item{path}{\file{CCVA_missmat.rda} from the sources of the package vacalibration, or a table with
  the true causes in its first column and a column for each assigned cause. With that package
  installed, its matrices can instead be passed as \code{error_rates} directly.}
\item{age_group, country, tool}{Which of the matrices in the \file{.rda} file: \code{"neonate"} or
  \code{"child"}; a country or \code{"other"}; and one tool, or by default all.}
}
\value{\code{read_assignments} gives a data frame of \code{id} and the tool's columns.
\code{read_error_rates} gives a data frame whose rows are true causes, or a list of them by tool.}
\examples{
# With openVA: fit <- codeVA(records, data.type = "WHO2016", model = "InterVA", version = "5")
# Here, an invented table in the form that InterVA writes.
written <- data.frame(
  ID = paste0("d", 1:300),
  CAUSE1 = rep(c("Neonatal sepsis", "Meningitis", "Prematurity", " "), c(90, 30, 160, 20)),
  LIK1 = rep(c("80", " "), c(280, 20))
)
interva <- read_assignments(written)

# Invented counts of a validation study, with the true causes in rows.
rates <- rbind(
  infection = c(infection = 40, Prematurity = 20),
  Prematurity = c(infection = 6, Prematurity = 54)
)
broad <- c("Neonatal sepsis" = "infection", Meningitis = "infection")
correct_causes(NULL, NULL, assigned = interva, error_rates = rates, cause_map = broad)
}
