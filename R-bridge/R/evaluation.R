evaluate_methods <- function(formula, data, methods = NULL, ...) {
  on_labelled("evaluation.evaluate", formula, data, methods, named_options(...))
}

compare_methods <- function(formula, data, methods = NULL, ...) {
  on_labelled("evaluation.compare", formula, data, methods, named_options(...))
}

on_labelled <- function(name, formula, data, methods, options) {
  if (!is_formula(formula) || length(formula) != 3 || !is.data.frame(data)) {
    abort("Give a formula with the label on its left, such as cause ~ ., and a data frame.")
  }
  features <- learn_features(formula, data, columns_named(options[is_per_row(options)], data))
  scored <- uses_scores(methods, options)
  rows <- function(table) {
    y <- as_labels(evaluate(formula[[2]], table, environment(formula)))
    list(make_features(features, table), as_column(if (scored && is.character(y)) factor(y) else y))
  }
  test <- options[["test"]]
  if (is.data.frame(test)) {
    groups <- with_row_values(options[names(options) == "groups"], test)
    options$test <- c(rows(test), unname(groups))
  }
  options <- with_row_values(options, data)
  names(options)[names(options) == "weights"] <- "sample_weight"
  run("call", name, c(rows(data), list(methods)), options)
}
