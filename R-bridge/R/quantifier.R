quantifier <- function(x, ...) {
  UseMethod("quantifier")
}

quantifier.formula <- function(formula, data, method = NULL, ...) {
  options <- named_options(...)
  if (is_survey(data)) {
    survey <- unpack_survey(data, options)
    data <- survey$data
    options <- survey$options
  }
  if (length(formula) != 3 || !is.data.frame(data)) {
    abort("Give a formula with the label on its left, such as cause ~ ., and a data frame.")
  }
  taken <- columns_named(options[is_per_row(options)], data)
  features <- learn_features(formula, data, taken)
  labels <- function(table) evaluate(formula[[2]], table, environment(formula))
  options <- with_row_values(options, data)
  held_out <- options[["validation"]]
  if (is.data.frame(held_out)) {
    require_columns(intersect(all.vars(formula[[2]]), names(data)), names(held_out))
    options$validation <- list(make_features(features, held_out), labels(held_out))
  }
  screen <- "." %in% all.vars(formula[[3]]) && !uses_scores(method, options)
  x <- make_features(features, data)
  model <- fit(method, x, labels(data), deparse1(formula[[2]]), options, screen)
  model$formula <- formula
  model$features <- features
  model
}

quantifier.default <- function(x, y, method = NULL, ...) {
  # The data came first, by name or through a pipe.
  if (missing(x)) {
    return(quantifier.formula(method = method, ...))
  }
  if (missing(y) && "formula" %in% ...names()) {
    return(quantifier.formula(data = x, method = method, ...))
  }
  if (is_formula(y)) {
    return(quantifier.formula(y, x, method, ...))
  }
  options <- named_options(...)
  taken <- columns_named(options[is_per_row(options)], x)
  options <- with_row_values(options, x)
  if (length(taken)) {
    x <- select_columns(setdiff(colnames(x), taken), x)
  }
  if (is.list(options[["validation"]]) && length(options$validation)) {
    options$validation[[1]] <- select_columns(colnames(x), options$validation[[1]])
  }
  model <- fit(method, select_columns(NULL, x), y, "y", options, screen = TRUE)
  model$columns <- if (length(dim(x)) == 2) colnames(x)
  model
}

fit <- function(method, x, y, label, options, screen) {
  y <- as_labels(y)
  if (anyNA(y)) {
    abort(
      label, " is missing (NA) in ", sum(is.na(y)), " rows, first in row ", which(is.na(y))[1],
      ". Fill it in or drop those rows."
    )
  }
  # An R model scored the classes in the order that factor() gives them, which is the locale's.
  if (is.character(y) && uses_scores(method, options)) {
    y <- factor(y)
  }
  if (is.list(options[["validation"]])) {
    options$validation <- lapply(unname(options$validation), as_column)
  }
  names(options)[names(options) == "weights"] <- "sample_weight"
  run("fit", method, x, as_column(y), options, screen)
}

uses_scores <- function(...) {
  any(vapply(list(...), function(part) {
    if (inherits(part, "pyquant_component") || identical(class(part), "list")) {
      do.call(uses_scores, unname(unclass(part)))
    } else {
      identical(part, "precomputed")
    }
  }, TRUE))
}

select_columns <- function(columns, x) {
  if (inherits(x, "data.frame")) {
    x <- as.data.frame(x) # a data.table would take `columns` for a column's name
  }
  if (!is.null(columns) && !is.null(colnames(x))) {
    require_columns(columns, colnames(x))
    x <- x[, columns, drop = FALSE]
  }
  if (is.data.frame(x)) blank_as_missing(x) else as_column(x)
}

model_rows <- function(model, newdata) {
  if (is.null(model[["features"]])) {
    select_columns(model[["columns"]], newdata)
  } else {
    make_features(model$features, newdata)
  }
}

quantify <- function(object, newdata, ...) {
  if (!inherits(object, "pyquant_model")) {
    abort("object must be a model from quantifier(), not ", class(object)[1], ".")
  }
  survey <- list(data = newdata, options = named_options(...))
  if (is_survey(newdata)) {
    survey <- unpack_survey(newdata, survey$options)
  }
  weighting <- survey$options[names(survey$options) %in% c("weights", "freq_weights")]
  both <- intersect(columns_named(weighting, survey$data), object[["features"]]$columns)
  if (length(both) && "." %in% all.vars(object$formula)) {
    raise_warning(
      "The model uses the weight ", listing(both), " as a feature. If that was not meant, fit it ",
      "again with - ", both[1], " in the formula."
    )
  }
  rows <- model_rows(object, survey$data)
  run("member", object, "quantify", list(rows), with_row_values(survey$options, survey$data))
}

predict.pyquant_model <- function(object, newdata, samples = NULL, ...) {
  rows <- model_rows(object, newdata)
  options <- with_row_values(named_options(...), newdata)
  if (is.null(samples)) {
    shares <- run("member", object, "predict", list(rows), options)
    names(shares) <- if (length(shares) == length(object$classes)) object$classes
    return(shares)
  }
  if (!is.list(samples)) {
    abort("samples must be a list of vectors of row numbers.")
  }
  positions <- lapply(unname(samples), function(own) as_column(as_labels(own)))
  shares <- run("member", object, "predict_samples", list(rows, positions), options)
  structure(shares, dimnames = list(names(samples), as.character(object$classes)))
}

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

write_model <- function(object, file) {
  if (!inherits(object, "pyquant_model") || is.null(object$saved)) {
    abort("This object has no file format. Use saveRDS().")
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
