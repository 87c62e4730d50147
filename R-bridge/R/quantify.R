quantify <- function(object, ...) {
  UseMethod("quantify")
}

quantify.default <- function(object, ...) {
  # The data came first, by name or through a pipe.
  if (missing(object)) {
    return(quantify.formula(...))
  }
  if (!is.data.frame(object) && !is_survey(object)) {
    abort("Give a model from quantifier() or a formula, not ", class(object)[1], ".")
  }
  if (!any(vapply(list(...), function(part) is_formula(part) && length(part) == 3, TRUE))) {
    abort("After a table, give a formula such as gold ~ model. A fitted model comes first.")
  }
  quantify.formula(data = object, ...)
}

quantify.pyquant_model <- function(object, newdata, ...) {
  target <- unpack_table(newdata, named_options(...))
  keeping_warnings(apply_model(object, target$data, target$options), object[["raised"]])
}

apply_model <- function(model, data, options) {
  weighting <- options[names(options) %in% c("weights", "freq_weights")]
  both <- intersect(columns_named(weighting, data), model[["features"]]$columns)
  if (length(both) && "." %in% all.vars(model$formula)) {
    raise_warning(
      "The model uses the weight ", listing(both), " as a feature. If that was not meant, fit it ",
      "again with - ", both[1], " in the formula."
    )
  }
  rows <- model_rows(model, data)
  options <- with_row_values(options, data)
  if (!is.null(options[["labels"]])) {
    options$sheet <- sheet_columns(data)
  } else if (!isTRUE(options[["common_rates"]])) {
    warn_of_unsaved(model, names(options[["by"]]))
  }
  run("member", model, "quantify", list(rows), options)
}

warn_of_unsaved <- function(model, by) {
  live_model(model)
  lost <- intersect(by, model[["unsaved"]])
  if (length(lost) && isTRUE(model$live$from_file)) {
    raise_warning(
      "The stored model has not kept the labelled rows' ", listing(lost), ", so each group's own ",
      "error rates are unknown. To keep them, give quantifier() the same by.",
      class = "pyquant_storage_warning"
    )
  }
}

pool_groups <- function(object, ...) quantify(object, ..., pool = TRUE)

predict.pyquant_model <- function(object, newdata, samples = NULL, ...) {
  rows <- model_rows(object, newdata)
  options <- with_row_values(named_options(...), newdata)
  if (is.null(samples) && inherits(newdata, "grouped_df")) {
    groups <- as.list(attr(newdata, "groups"))
    names <- do.call(paste, c(unname(groups[names(groups) != ".rows"]), sep = ":"))
    samples <- Filter(length, stats::setNames(lapply(groups$.rows, as.integer), names))
  }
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
