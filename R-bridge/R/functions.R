# The rest of pyquant, by name. Options pass through unread, so new ones need no change here.

# Arguments by position and by name. random_state = NULL takes a seed from R's own stream.
split_arguments <- function(...) {
  given <- list(...)
  named <- if (is.null(names(given))) logical(length(given)) else nzchar(names(given))
  options <- given[named]
  if ("random_state" %in% names(options) && is.null(options[["random_state"]])) {
    options$random_state <- sample.int(.Machine$integer.max, 1)
  }
  if (is.function(options[["classifier"]]) || inherits(options[["classifier"]], "model_spec")) {
    options$classifier <- as_classifier(options$classifier, substitute(list(...))$classifier)
  }
  list(arguments = unname(given[!named]), options = options)
}

named_options <- function(...) {
  given <- split_arguments(...)
  if (length(given$arguments)) {
    abort("Options must be named, as in by = ~region.")
  }
  given$options
}

formula_columns <- function(value) {
  if (!is_formula(value)) {
    return(value)
  }
  terms <- if (length(value) == 2) used_terms(value)
  if (is.null(terms) || !all(vapply(terms, is.name, TRUE))) {
    abort("Here a formula can only list columns, as in ~site + sex, not ", deparse1(value), ".")
  }
  names(terms)
}

component <- function(.name, ...) {
  structure(c(list(name = .name), split_arguments(...)), class = "pyquant_component")
}

pyquant_call <- function(.name, ...) {
  given <- lapply(split_arguments(...), lapply, formula_columns)
  keeping_warnings(run("call", .name, given$arguments, given$options))
}

pyquant_member <- function(.object, .name, ...) {
  if (!inherits(.object, c("pyquant_model", "pyquant_result"))) {
    abort("Expected a model or a result of pyquant, not ", class(.object)[1], ".")
  }
  given <- lapply(split_arguments(...), lapply, formula_columns)
  run("member", .object, .name, given$arguments, given$options)
}

pyquant_help <- function(name) {
  lines <- run("describe", name)
  writeLines(c(strwrap(lines[1], exdent = 2), lines[-1]))
  invisible(lines)
}

list_methods <- function() pyquant_call("list_methods")

list_functions <- function() run("catalogue")

prevalence <- function(positives, tested, sensitivity, specificity, ...) {
  # Names say whose rate each is. One rate may just be called "Sensitivity", as caret gives it.
  rate <- function(x) {
    if (is.numeric(x) && length(x) == 1 && !any(names(x) %in% names(positives))) unname(x) else x
  }
  pyquant_call(
    "epi.prevalence", positives, tested,
    sensitivity = rate(sensitivity), specificity = rate(specificity), ...
  )
}

correct_counts <- function(confusion, predicted, truth, ...) {
  pyquant_call("epi.correct_counts", confusion, predicted, truth = truth, ...)
}

plan_study <- function(width, ...) pyquant_call("planning.plan", width, ...)
