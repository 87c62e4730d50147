print.pyquant_model <- function(x, digits = 4, ...) {
  cat("Quantifier: ", x$method, "\n", sep = "")
  if (!is.null(x$formula)) {
    cat(strwrap(paste("Formula:", deparse1(x$formula)), exdent = 2), sep = "\n")
  }
  if (!is.null(x$training_shares)) {
    cat("Training shares:\n")
    print(round(stats::setNames(x$training_shares, x$classes), digits))
  }
  if (is.null(x$saved) || x$saved$holds_training_rows) {
    cat("It holds the training rows. Protect a saved copy as you do the training data.\n")
  }
  invisible(x)
}

summary.pyquant_model <- function(object, ...) {
  chkDots(...)
  parts <- list(model = object, warnings = vapply(object[["raised"]], `[[`, "", "message"))
  held_out <- run("held_out", object)
  if (!is.null(held_out)) {
    cells <- held_out$confusion
    dimnames(cells) <- list(true = object$classes, predicted = object$classes)
    parts$classes <- cbind(
      held_out$classes,
      share = rowSums(cells) / sum(cells), recall = diag(cells) / rowSums(cells),
      precision = diag(cells) / colSums(cells), row.names = NULL
    )
    parts$accuracy <- sum(diag(cells)) / sum(cells)
    parts$error_rates <- proportions(cells, 1)
  }
  structure(parts, class = "summary.pyquant_model")
}

print.summary.pyquant_model <- function(x, digits = 3, ...) {
  model <- x$model
  if (!is.null(x$classes)) {
    model$training_shares <- NULL
  }
  print(model, digits = digits)
  if (!is.null(x$classes)) {
    cat("\nOn held-out labelled rows, the accuracy is ", round(x$accuracy, digits), ":\n", sep = "")
    print(cbind(x$classes[1:2], round(x$classes[-(1:2)], digits)), row.names = FALSE)
    if (sum(nchar(c(colnames(x$error_rates), "")) + 6) < 2 * getOption("width")) {
      cat("\nHow each class is predicted:\n")
      print(round(x$error_rates, digits))
    }
  }
  writeLines(strwrap(sprintf("Warning: %s", x$warnings), exdent = 2))
  invisible(x)
}

write_model <- function(object, file) {
  if (!inherits(object, "pyquant_model") || is.null(object$saved)) {
    abort("This object has no file format. Use saveRDS().")
  }
  if (isTRUE(object[["needs_r"]])) {
    abort("Only R can run this model's classifier. Use saveRDS().")
  }
  computed <- !vapply(object[["features"]]$terms, is.name, TRUE)
  if (any(computed)) {
    abort(
      "Only R can compute ", listing(names(computed)[computed]), ". Make it a column before ",
      "fitting, or use saveRDS()."
    )
  }
  run("member", object, "save", list(path.expand(file)), list())
  invisible(file)
}

read_model <- function(file, trusted = character()) {
  run("call", "load", list(path.expand(file)), list(trusted = as.list(trusted)))
}
