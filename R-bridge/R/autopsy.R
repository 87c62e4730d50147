# Other tools' causes of death, and their published error rates. openVA's fitted objects are plain
# lists, so neither it nor Java is needed to read them.

read_assignments <- function(source, name = NULL, probabilities = FALSE, ...) {
  if (is_openva(source)) {
    name <- if (is.null(name)) openva_name(source) else name
    source <- openva_table(source)
  }
  pyquant_call("epi.read_assignments", source, name = name, probabilities = probabilities, ...)
}

read_error_rates <- function(path, age_group = NULL, country = NULL, tool = NULL) {
  pyquant_call("epi.read_error_rates", path, age_group = age_group, country = country, tool = tool)
}

openva_names <- c(
  interVA2022 = "interva", interVA5 = "interva", interVA = "interva", insilico = "insilicova",
  eava = "eava", tariff = "tariff", nbc = "nbc"
)

is_openva <- function(x) inherits(x, names(openva_names))

openva_name <- function(fit) openva_names[[intersect(class(fit), names(openva_names))[1]]]

# Fits as tables of top causes, alone or in a list. Anything else is left as it is.
from_openva <- function(x) {
  if (is_openva(x)) {
    return(read_assignments(x))
  }
  if (is.list(x) && !is.object(x)) lapply(x, from_openva) else x
}

# With the columns of the file that the tool would write.
openva_table <- function(fit) {
  chances <- function(ids, values) {
    data.frame(ID = as.character(ids), values, check.names = FALSE, row.names = NULL)
  }
  switch(openva_name(fit),
    interva = interva_table(c(fit[["VA2022"]], fit[["VA5"]], fit[["VA"]])),
    eava = data.frame(ID = as.character(fit[["ID"]]), cause = as.character(fit[["cause"]])),
    insilicova = chances(rownames(fit[["indiv.prob"]]), fit[["indiv.prob"]]),
    tariff = data.frame(
      ID = as.character(fit[["causes.test"]][, 1]), cause = as.character(fit[["causes.test"]][, 2])
    ),
    nbc = chances(fit[["prob"]][["CaseID"]], fit[["prob"]][names(fit[["prob"]]) != "CaseID"])
  )
}

interva_table <- function(deaths) {
  fields <- c("ID", "CAUSE1", "LIK1", "CAUSE2", "LIK2", "CAUSE3", "LIK3")
  deaths <- Filter(length, deaths)
  if (!length(deaths)) {
    abort("The InterVA object holds no deaths.")
  }
  cell <- function(death, field) c(as.character(death[[field]]), "")[1]
  as.data.frame(sapply(fields, function(field) vapply(deaths, cell, "", field), simplify = FALSE))
}
