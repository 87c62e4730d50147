# R's models as classifiers. pyquant/r/_hosted.py makes the folds, and calls classifier_step.

r_classifier <- function(model, ..., probabilities = NULL) {
  as_classifier(model, substitute(model), list(...), probabilities)
}

as_classifier <- function(model, expression, arguments = list(), probabilities = NULL) {
  name <- deparse1(expression)
  if (inherits(model, "model_spec")) {
    name <- class(model)[1]
    model <- fixed_specification(model, arguments)
  } else if (!is.function(model)) {
    abort("An R classifier is a function such as glm, or a parsnip model. It is not fitted yet.")
  } else if (!grepl("^[[:alpha:]][[:alnum:]._:]*$", name)) {
    name <- "The classifier"
  }
  if (!is.null(probabilities) && !is.function(probabilities)) {
    abort("probabilities must be a function(model, newdata).")
  }
  recipe <- list(model = model, arguments = arguments, probabilities = probabilities)
  structure(list(name = name, recipe = serialize(recipe, NULL)), class = "pyquant_classifier")
}

fixed_specification <- function(model, arguments) {
  if (length(arguments)) {
    abort("Give a parsnip model its options itself, or through set_engine().")
  }
  if (model$mode == "unknown") {
    model <- parsnip::set_mode(model, "classification")
  }
  if (model$mode != "classification") {
    abort("The parsnip model is for ", model$mode, ", not classification.")
  }
  model
}

classifier_step <- function(step, node) {
  arguments <- from_node(node)
  arguments$recipe <- unserialize(arguments$recipe)
  own <- switch(step, fit = fit_classifier, predict = predict_classifier)
  as_node(session$models$attempt(function() do.call(own, arguments)))
}

fitter_of <- function(model) {
  if (is.function(model)) {
    return(model)
  }
  weighted <- function(formula, data, weights = NULL) {
    weights <- if (!is.null(weights)) parsnip::importance_weights(weights)
    parsnip::fit(model, formula, data, case_weights = weights)
  }
  plain <- function(formula, data) weighted(formula, data)
  if (parsnip::case_weights_allowed(model)) weighted else plain
}

fit_classifier <- function(recipe, rows, y, w, seed) {
  fitter <- fitter_of(recipe$model)
  weights <- NULL
  if (!is.null(w)) {
    argument <- utils::head(session$models$weights_argument(fitter), 1)
    if (length(argument)) {
      weights <- stats::setNames(list(w), argument)
    } else {
      warning("It takes no weights, so it is fitted without them. They still weight its errors.")
    }
  }
  fills <- lapply(rows, learn_fill)
  data <- filled(rows, fills)
  varying <- names(Filter(function(x) length(unique(x)) > 1, data))
  data <- cbind(data[varying], .label = y)
  model <- session$models$fit_model(fitter, ".label ~ .", data, recipe$arguments, weights, seed)
  serialize(list(model = model, fills = fills, columns = varying), NULL)
}

predict_classifier <- function(recipe, fitted, rows) {
  fitted <- unserialize(fitted)
  data <- filled(rows, fitted$fills)[fitted$columns]
  session$models$probabilities(fitter_of(recipe$model), fitted$model, data, recipe$probabilities)
}

# R's models drop a row with NA, and stop at a level that their fold lacked. No row may be lost, so
# NA becomes a level or the median with a flag, and a new level becomes the commonest.
learn_fill <- function(x) {
  if (!is.factor(x)) {
    return(list(value = stats::median(as.numeric(x), na.rm = TRUE), flagged = anyNA(x)))
  }
  x <- addNA(droplevels(x), ifany = TRUE)
  list(value = which.max(tabulate(x)), levels = levels(x))
}

filled <- function(rows, fills) {
  columns <- Map(function(x, fill) {
    if (is.null(fill$levels)) {
      x <- as.numeric(x)
      return(c(list(replace(x, is.na(x), fill$value)), if (fill$flagged) list(+is.na(x))))
    }
    codes <- match(as.character(x), fill$levels, nomatch = fill$value)
    levels <- make.unique(replace(fill$levels, is.na(fill$levels), "(missing)"))
    list(factor(levels[codes], levels))
  }, rows, fills)
  widths <- lengths(columns)
  names <- paste0(rep(names(fills), widths), c("", ".missing")[sequence(widths)])
  names <- make.names(c(".label", names), unique = TRUE)[-1]
  as_frame(stats::setNames(do.call(c, unname(columns)), names), nrow(rows))
}
