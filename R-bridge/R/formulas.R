# Formulas as columns. Unlike model.frame, nothing here drops a row or expands a factor.

is_formula <- function(x) inherits(x, "formula")

# The right side's expressions, so that `. - id` asks nothing of a later table's id.
used_terms <- function(formula, data = NULL) {
  terms <- stats::terms(formula, data = data)
  if (any(attr(terms, "order") > 1) || !is.null(attr(terms, "offset"))) {
    abort(
      "Interactions and offsets cannot be used. For a product write I(a * b), and for crossed ",
      "factors interaction(a, b)."
    )
  }
  if (!length(attr(terms, "term.labels"))) {
    abort("The formula ", deparse1(formula), " names no column.")
  }
  used <- as.list(attr(terms, "variables"))[-1][rowSums(attr(terms, "factors")) > 0]
  stats::setNames(used, vapply(used, deparse1, ""))
}

evaluate <- function(expression, data, env, n_rows = nrow(data)) {
  name <- deparse1(expression)
  value <- tryCatch(eval(expression, data, env), error = function(e) {
    abort("Could not compute ", name, ": ", conditionMessage(e))
  })
  if (is.function(value)) {
    abort("The table has no column ", listing(name), ".")
  }
  if (NROW(value) != n_rows) {
    abort(name, " has ", NROW(value), " values for ", n_rows, " rows.")
  }
  value
}

as_frame <- function(columns, n_rows) {
  structure(columns, class = "data.frame", row.names = seq_len(n_rows))
}

# How to make the same features from any table: scale() and poly() keep their training constants.
learn_features <- function(formula, data, taken) {
  # A column that weights or groups the rows is no part of the dot, though it may be named.
  dot <- setdiff(names(data), setdiff(taken, all.vars(formula)))
  terms <- used_terms(formula, as.data.frame(data)[0, dot, drop = FALSE])
  if (deparse1(formula[[2]]) %in% vapply(terms, deparse1, "")) {
    abort("The label ", listing(deparse1(formula[[2]])), " cannot also be a feature.")
  }
  words <- vapply(terms, function(e) is.call(e) && identical(e[[1]], quote(words)), TRUE)
  if (any(words)) {
    if (length(terms) > 1) {
      abort("words() must be the only term. To use several columns, write words(paste(a, b)).")
    }
    terms[[1]] <- terms[[1]][[2]]
  }
  env <- environment(formula)
  terms <- with_constants(terms, data, env)
  columns <- intersect(unlist(lapply(terms, all.vars)), names(data))
  list(terms = terms, env = env, columns = columns, words = any(words))
}

with_constants <- function(terms, data, env) {
  lapply(terms, function(e) {
    # Its warnings come again, when the term is computed for use.
    if (is.name(e)) e else stats::makepredictcall(suppressWarnings(evaluate(e, data, env)), e)
  })
}

make_features <- function(features, data) {
  if (is.matrix(data)) {
    data <- as.data.frame(data)
  }
  if (!is.data.frame(data)) {
    abort("The model was fitted with a formula, so it needs a data frame.")
  }
  require_columns(features$columns, names(data))
  values <- lapply(features$terms, evaluate, data, features$env)
  if (features$words) {
    return(as_column(as.character(values[[1]])))
  }
  columns <- do.call(c, unname(Map(split_columns, values, names(values))))
  as_frame(lapply(columns, blank_as_missing), nrow(data))
}

require_columns <- function(wanted, present) {
  if (!all(wanted %in% present)) {
    abort("Columns used in training are missing: ", listing(setdiff(wanted, present)), ".")
  }
  repeated <- intersect(wanted, present[duplicated(present)])
  if (length(repeated)) {
    abort("Several columns are called ", listing(repeated), ".")
  }
}

split_columns <- function(value, name, sep = ".") {
  if (length(dim(value)) < 2) {
    return(stats::setNames(list(value), name))
  }
  parts <- if (is.null(colnames(value))) seq_len(ncol(value)) else colnames(value)
  columns <- lapply(seq_along(parts), function(j) unname(value[, j, drop = TRUE]))
  stats::setNames(columns, paste(name, parts, sep = sep))
}

# A formula's values for each row, from a formula, column names, or the values themselves.
row_values <- function(value, data, name) {
  n_rows <- NROW(data)
  if (is.matrix(data) && (is_formula(value) || is.character(value))) {
    data <- as.data.frame(data)
  }
  table <- if (is.data.frame(data)) data
  if (is_formula(value)) {
    if (length(value) != 2) {
      abort(name, " must be a one-sided formula, such as ~region.")
    }
    # In weights = ~1/p, the operators are arithmetic.
    terms <- if (name == "by") used_terms(value) else list(value[[2]])
    value <- lapply(terms, evaluate, table, environment(value), n_rows)
    if (name != "by") value <- value[[1]]
  } else if (names_columns(value, table, n_rows)) {
    if (name != "by" && length(value) > 1) {
      abort(name, " must be one column's name, or a value for each of the ", n_rows, " rows.")
    }
    if (!all(value %in% names(table))) {
      abort(name, " names ", listing(setdiff(value, names(table))), ", which is no column.")
    }
    value <- if (name == "by") as.list(table)[value] else table[[value]]
  }
  if (name == "by" && is.list(value)) {
    return(lapply(value, function(column) as_column(as_labels(column))))
  }
  as_column(as_labels(value))
}

names_columns <- function(value, table, n_rows) {
  is.character(value) && !is.null(table) &&
    (length(value) != n_rows || all(value %in% names(table)))
}

columns_named <- function(roles, data) {
  table <- if (is.matrix(data)) as.data.frame(data[0, , drop = FALSE]) else data
  named <- lapply(roles, function(role) {
    if (is_formula(role)) all.vars(role) else if (names_columns(role, table, NROW(data))) role
  })
  intersect(unlist(named), colnames(data))
}

label_design <- c("label_strata", "label_clusters", "label_probability")
per_row <- c(
  "weights", "freq_weights", "groups", "strata", "clusters", "by", "costs", "labels", label_design
)

is_per_row <- function(options) {
  names(options) %in% per_row | vapply(options, is_formula, TRUE)
}

# Options with each per-row one replaced by its values.
with_row_values <- function(options, data) {
  for (name in names(options)[is_per_row(options)]) {
    value <- options[[name]]
    crossed <- grepl("^(label_)?(groups|strata|clusters)$", name) && is_formula(value) &&
      length(used_terms(value)) > 1
    if (crossed) {
      abort(name, " takes one term. For crossed columns, write ~interaction(a, b).")
    }
    options[[name]] <- row_values(value, data, name)
  }
  options
}

# The rows of a table or a survey, and `options` with its design and the groups of group_by().
unpack_table <- function(data, options) {
  rows <- if (is_survey(data)) data$variables else data
  if (inherits(rows, "grouped_df")) {
    groups <- setdiff(names(attr(rows, "groups")), ".rows")
    by <- options[["by"]]
    if (!is.null(by) && !identical(if (is_formula(by)) names(used_terms(by)) else by, groups)) {
      abort("The table is grouped by ", listing(groups), ". Leave out by, or ungroup() it.")
    }
    options$by <- groups
  }
  if (is_survey(data)) unpack_survey(data, options) else list(data = data, options = options)
}
