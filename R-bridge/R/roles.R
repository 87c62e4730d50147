# A table for the functions that Python gives by columns' names: those that are used, and no others.

# With `options` that have names in place of per-row values. `columns` keep the names they have.
role_table <- function(data, label, env, evidence, options, columns = list()) {
  # One column may have two roles. Two that differ never share a name.
  add <- function(value, name) {
    known <- columns[[name]]
    if (is.null(known) || !identical(as.character(known), as.character(value))) {
      name <- utils::tail(make.unique(c(names(columns), name)), 1)
      columns[[name]] <<- value
    }
    name
  }
  add_all <- function(values) unname(Map(add, as.list(values), names(values)))
  add_all(sheet_columns(data))
  if (!is.null(label)) {
    options$label <- add(as_labels(evaluate(label, data, env)), deparse1(label))
  }
  names <- add_all(evidence$columns)
  if (!is.null(evidence$role)) {
    options[[evidence$role]] <- if (evidence$role == "text") names[[1]] else names
  }
  given <- options[is_per_row(options)]
  for (role in names(values <- with_row_values(given, data))) {
    names <- add_all(role_columns(values[[role]], given[[role]], role, nrow(data)))
    options[[role]] <- if (role == "by") names else names[[1]]
  }
  if (!length(columns)) {
    columns$row <- seq_len(nrow(data))
  }
  list(table = as_frame(columns, nrow(data)), options = options)
}

role_columns <- function(value, given, role, n_rows) {
  if (any(lengths(if (is.list(value)) value else list(value)) != n_rows)) {
    abort(role, " must have a value for each of the ", n_rows, " rows.")
  }
  if (is.list(value)) {
    unnamed <- if (length(value) > 1) paste0("group_", seq_along(value)) else "group"
    names <- if (is.null(names(value))) unnamed else names(value)
    return(stats::setNames(value, ifelse(nzchar(names), names, unnamed)))
  }
  name <- if (is_formula(given)) deparse1(given[[2]]) else if (role == "by") "group" else role
  stats::setNames(list(value), if (is.character(given) && length(given) == 1) given else name)
}

# What choose_rows added, which says how the labels were drawn.
sheet_columns <- function(data) {
  if (is.data.frame(data) && all(c("chosen", "chance") %in% names(data))) {
    as_frame(lapply(as.list(data)[c("chosen", "chance")], as_labels), nrow(data))
  }
}
