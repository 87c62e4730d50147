# Results are plain lists. Only intervals at a level other than 95% go back to Python.

coef.pyquant_result <- function(object, ...) object$coefficients

vcov.pyquant_result <- function(object, ...) object$vcov

nobs.pyquant_result <- function(object, ...) object$nobs

# No generic, whose default would hide that of survey. survey's own reads vcov(), and so works too.
SE <- function(object, ...) { # nolint: object_name_linter. The name is that of survey.
  if (inherits(object, "pyquant_result")) {
    return(stats::setNames(object$table$std_error, names(object$coefficients)))
  }
  if (isNamespaceLoaded("survey")) survey::SE(object, ...) else sqrt(diag(vcov(object, ...)))
}

check_level <- function(level) {
  if (!is.numeric(level) || length(level) != 1 || !isTRUE(level > 0 && level < 1)) {
    abort("The level must be one number between 0 and 1, such as 0.95.")
  }
  level
}

result_table <- function(result, level = 0.95, simultaneous = FALSE) {
  check_level(level)
  table <- result$table
  if (level != 0.95 || !isFALSE(simultaneous)) {
    bounds <- pyquant_member(result, "conf_int", 1 - level, simultaneous = simultaneous)
    table[c("conf_low", "conf_high")] <- bounds[c("conf_low", "conf_high")]
  }
  table
}

confint.pyquant_result <- function(object, parm, level = 0.95, simultaneous = FALSE, ...) {
  chkDots(...)
  table <- result_table(object, level, simultaneous)
  tails <- format(50 + c(-50, 50) * level, trim = TRUE, scientific = FALSE, digits = 6)
  bounds <- cbind(table$conf_low, table$conf_high)
  dimnames(bounds) <- list(names(object$coefficients), paste(tails, "%"))
  if (missing(parm)) bounds else bounds[parm, , drop = FALSE]
}

as.data.frame.pyquant_result <- function(x, ..., level = 0.95) result_table(x, level)

# nolint start: object_name_linter. The names are those of broom.
tidy.pyquant_result <- function(x, conf.int = FALSE, conf.level = 0.95, ...) {
  # nolint end
  chkDots(...)
  table <- result_table(x, if (conf.int) conf.level else 0.95)
  numbers <- table[-seq_along(x$labels)]
  names(numbers) <- sub("_", ".", names(numbers))
  if (!conf.int) {
    numbers[c("conf.low", "conf.high")] <- NULL
  }
  if (identical(x$labels, c("class", "term"))) {
    return(cbind(table["class"], term = as.character(table$term), numbers))
  }
  tidied <- cbind(term = names(x$coefficients), table[x$labels], numbers)
  stats::setNames(tidied, make.unique(names(tidied)))
}

glance.pyquant_result <- function(x, ...) {
  diagnosed <- function(name) if (is.null(x$diagnostics)) NA_real_ else x$diagnostics[[name]]
  data.frame(
    method = x$method, cov.type = x$cov_type, estimand = x$estimand, nobs = x$nobs,
    n.training = x$n_training, misfit = diagnosed("effect_size"),
    misfit.p.value = diagnosed("pvalue"), n.warnings = length(x$warnings)
  )
}

summary.pyquant_result <- function(object, level = 0.95, ...) {
  chkDots(...)
  table <- result_table(object, level)
  if (!is.null(object[["beside"]])) {
    labels <- seq_along(object$labels)
    table <- cbind(table[labels], object$beside, table[-labels])
  }
  title <- paste0(object$quantity, " by ", object$method, ", with ", 100 * level, "% intervals")
  parts <- list(title = title, table = table, labels = object$labels, notes = object$notes)
  structure(parts, class = "summary.pyquant_result")
}

print.summary.pyquant_result <- function(x, digits = 4, ...) {
  table <- x$table
  numbers <- -seq_along(x$labels)
  table[numbers] <- lapply(table[numbers], formatC, format = "f", digits = digits)
  cat(x$title, "\n", sep = "")
  print(table, row.names = FALSE)
  writeLines(strwrap(x$notes, exdent = 2))
  invisible(x)
}

print.pyquant_result <- function(x, digits = 4, ...) {
  brief <- summary(replace(x, "beside", list(NULL)))
  # A plan's answer, the size of the study, is in its notes.
  brief$notes <- if (is.null(x[["unlabelled"]])) sprintf("Warning: %s", x$warnings) else x$notes
  print(brief, digits = digits)
  invisible(x)
}
