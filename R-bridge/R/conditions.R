abort <- function(..., class = NULL) {
  stop(errorCondition(paste0(...), class = c(class, "pyquant_error")))
}

raise_warning <- function(..., class = "pyquant_data_warning") {
  warning(warningCondition(paste0(...), class = unique(c(class, "pyquant_warning"))))
}

listing <- function(names) {
  paste0(toString(sQuote(utils::head(names, 5), FALSE)), if (length(names) > 5) ", ...")
}

# The value, which also keeps what was raised on the way to it, in R or in any library.
keeping_warnings <- function(value, earlier = list()) {
  # Python passes these on itself, and only where they still hold.
  raised <- Filter(function(own) own$class != "pyquant_identification_warning", earlier)
  value <- withCallingHandlers(value, warning = function(w) {
    raised[[length(raised) + 1]] <<- list(message = conditionMessage(w), class = class(w)[1])
  })
  messages <- vapply(raised, `[[`, "", "message")
  if (inherits(value, "pyquant_model")) {
    value$raised <- raised[!duplicated(messages)]
  } else if (inherits(value, "pyquant_result") && !all(messages %in% value$warnings)) {
    absent <- !duplicated(messages) & !messages %in% value$warnings
    value <- run("add_warnings", value, raised[absent])
  }
  value
}
