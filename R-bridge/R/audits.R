# One table, with true labels for a drawn few of its rows.

audit_options <- c(
  "by", "weights", "freq_weights", "strata", "clusters", "label_strata", "label_clusters",
  "label_probability", "pool", "estimand", "drop_missing", "random_state"
)

quantify.formula <- function(formula, data, ...) {
  options <- named_options(...)
  if (!all(names(options) %in% audit_options)) {
    abort(
      "An audit has no option ", listing(setdiff(names(options), audit_options)), ". It has ",
      toString(audit_options), "."
    )
  }
  if (length(formula) != 3) {
    abort("Give a formula with the true labels on its left, such as gold ~ gpt.")
  }
  target <- unpack_table(data, options)
  keeping_warnings({
    audit <- audit_table(formula, target$data, target$options)
    run("call", "estimate", list(with_sort_keys(audit, target$data)), audit$options)
  })
}

# Where labelled rows follow each other, the other columns can show that they were moved there.
with_sort_keys <- function(audit, data) {
  table <- audit$table
  rows <- which(!is.na(table[[audit$options$label]]))
  named <- any(c("scores", "features", "text") %in% names(audit$options))
  if (named && length(rows) > 1 && mean(diff(rows) == 1) > 0.5) {
    plain <- vapply(data, function(x) is.atomic(x) && is.null(dim(x)), logical(1))
    for (name in setdiff(names(data)[plain], c(names(table), ""))) {
      table[[name]] <- rank(data[[name]], na.last = "keep", ties.method = "min")
    }
  }
  table
}

choose_rows <- function(formula, data, n = NULL, width = NULL, ..., random_state = NULL) {
  if (is.data.frame(formula) && is_formula(data)) {
    return(choose_rows(data, formula, n, width, ..., random_state = random_state))
  }
  if (!is_formula(formula) || !is.data.frame(data)) {
    abort("Give a formula such as gold ~ gpt, and a data frame.")
  }
  if (length(formula) == 3 && !is.name(formula[[2]])) {
    abort("The left side must be the name of the column to fill in.")
  }
  label <- if (length(formula) == 3) as.character(formula[[2]])
  if (length(label) && !label %in% names(data)) {
    data[[label]] <- NA
  }
  options <- unpack_table(data, named_options(..., random_state = random_state))$options
  audit <- audit_table(formula, data, options)
  if (is.null(audit$options$scores) && length(all.vars(formula[[length(formula)]]))) {
    abort("Name the columns with the models' outputs, as in gold ~ gpt, or write gold ~ 1.")
  }
  sheet <- run("call", "choose_rows", list(audit$table, n), c(audit$options, width = width))
  data[c("chosen", "chance")] <- sheet[c("chosen", "chance")]
  data
}

side_by_side <- function(x) pyquant_member(audited(x), "side_by_side")

model_accuracy <- function(x, level = 0.95) {
  pyquant_member(audited(x), "accuracy", 1 - check_level(level))
}

audited <- function(x) {
  if (!inherits(x, "pyquant_result") || is.null(x[["beside"]])) {
    abort("This needs the shares from an audit, such as quantify(gold ~ gpt, data).")
  }
  x
}

audit_table <- function(formula, data, options) {
  if (!is.data.frame(data)) {
    abort("data must be a data frame or a survey design, not ", class(data)[1], ".")
  }
  label <- if (length(formula) == 3) formula[[2]]
  evidence <- audit_evidence(label, formula, data, options)
  role_table(data, label, environment(formula), evidence, options)
}

# The right side's columns, and what they are. A dot leaves Python to screen them, so has no role.
audit_evidence <- function(label, formula, data, options) {
  right <- formula[[length(formula)]]
  if (identical(right, 1)) {
    return(list(columns = list()))
  }
  role <- if (!"." %in% all.vars(right)) "scores"
  if (is.call(right) && identical(right[[1]], quote(features))) {
    role <- "features"
    right <- Reduce(function(a, b) call("+", a, b), as.list(right)[-1])
  }
  left <- if (is.null(label)) quote(.label) else label
  taken <- c(columns_named(options[is_per_row(options)], data), "chosen", "chance")
  whole <- stats::as.formula(call("~", left, right), environment(formula))
  features <- learn_features(whole, data, taken)
  values <- make_features(features, data)
  if (features$words) {
    return(list(columns = stats::setNames(list(values), names(features$terms)), role = "text"))
  }
  list(columns = lapply(values, as_labels), role = role)
}
