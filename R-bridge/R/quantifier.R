quantifier <- function(x, ...) {
  UseMethod("quantifier")
}

quantifier.formula <- function(formula, data, method = NULL, ...) {
  force(data)
  keeping_warnings(fit_formula(formula, data, method, named_options(...)))
}

fit_formula <- function(formula, data, method, options) {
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
  options$covariates <- possible_groups(data, c(names(x), all.vars(formula[[2]])))
  model <- fit(method, x, labels(data), deparse1(formula[[2]]), options, screen)
  model$formula <- formula
  model$features <- features
  if (is.data.frame(x) && is.null(held_out)) {
    model$unsaved <- setdiff(c(names(x), names(options$covariates)), names(options[["by"]]))
  }
  model
}

# The other columns by which a target may be grouped, so that each group's error rates are learnt.
possible_groups <- function(data, taken) {
  usable <- function(x) {
    plain <- is.atomic(x) && is.null(dim(x)) && !is.complex(x) && !is.raw(x)
    known <- !is.object(x) || inherits(x, c("factor", "Date", "POSIXct"))
    plain && known && length(values <- unique(x)) <= length(x) / 2 &&
      all(validEnc(c(as.character(values), levels(x))), !is.infinite(unclass(values)))
  }
  columns <- Filter(usable, as.list(data)[setdiff(names(data), c(taken, ""))])
  if (length(columns)) as_frame(lapply(columns, as_labels), nrow(data))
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
  model <- keeping_warnings(fit(method, select_columns(NULL, x), y, "y", options, screen = TRUE))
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
