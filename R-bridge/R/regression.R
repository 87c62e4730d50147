# R computes a formula's variables, so any function may be used. Python crosses them into terms.

regress <- function(formula, data, scores = NULL, model = NULL, ...) {
  if (!is_formula(formula) && !missing(data) && is_formula(data)) {
    return(regress(data, formula, scores, model, ...))
  }
  target <- unpack_table(data, named_options(...))
  if (!is_formula(formula) || !is.data.frame(target$data)) {
    abort("Give a formula such as gold ~ year + region, and a data frame or a survey design.")
  }
  if (!is.null(target$options[["by"]])) {
    abort("A regression has no groups. Make them a term, and ungroup() a grouped table.")
  }
  if (!is.null(model) && !(inherits(model, "pyquant_model") && is.null(scores))) {
    abort("model must be from quantifier(). It knows its own columns, so give no scores.")
  }
  if (is.null(model) && !(is_formula(scores) && length(scores) == 2 && length(formula) == 3)) {
    abort(
      "Give the true labels and what predicts them, as in regress(gold ~ year, data, scores = ",
      "~gpt), or a model from quantifier()."
    )
  }
  fit <- keeping_warnings({
    covariates <- learn_covariates(formula, target$data)
    values <- covariate_values(covariates, target$data)
    fit_regression(formula, covariates, values, target$data, scores, model, target$options)
  }, model[["raised"]])
  fit$formula <- formula
  fit$covariates <- c(covariates, values["shared"])
  structure(fit, class = c("pyquant_regression", class(fit)))
}

fit_regression <- function(formula, covariates, values, data, scores, model, options) {
  label <- if (length(formula) == 3) formula[[2]]
  evidence <- if (is.null(model)) {
    audit_evidence(label, scores, data, options)
  } else {
    warn_of_unsaved(model, if (is.null(label)) names(values$columns))
    model_evidence(model, data)
  }
  table <- role_table(data, label, environment(formula), evidence, options, values$columns)
  terms <- lapply(covariates$crossed, function(own) paste(values$codes[own], collapse = ":"))
  text <- paste(
    quoted(table$options[["label"]]), "~", paste(c(covariates$intercept, terms), collapse = " + ")
  )
  table$options$label <- NULL
  table$options$model <- model
  run("call", "regress", list(text, table$table), table$options)
}

model_evidence <- function(model, data) {
  rows <- model_rows(model, data)
  if (is.data.frame(rows)) {
    return(list(columns = rows))
  }
  list(columns = list(text = rows), role = "text")
}

quoted <- function(names) sprintf("Q(\"%s\")", gsub("([\"\\\\])", "\\\\\\1", names))

learn_covariates <- function(formula, data) {
  if ("." %in% all.vars(formula)) {
    abort("Name the covariates. A dot would count the model's own outputs among them.")
  }
  terms <- stats::delete.response(stats::terms(formula))
  if (!is.null(attr(terms, "offset"))) {
    abort("Offsets cannot be used.")
  }
  variables <- as.list(attr(terms, "variables"))[-1]
  names(variables) <- vapply(variables, deparse1, "")
  crossed <- lapply(seq_along(attr(terms, "term.labels")), function(j) {
    names(variables)[attr(terms, "factors")[, j] > 0]
  })
  variables <- with_constants(variables[unique(unlist(crossed))], data, environment(formula))
  list(
    variables = variables, crossed = crossed, intercept = attr(terms, "intercept"),
    env = environment(formula),
    columns = intersect(unlist(lapply(variables, all.vars)), names(data))
  )
}

# The columns, and each variable's code in the Python formula.
covariate_values <- function(covariates, data) {
  require_columns(covariates$columns, names(data))
  parts <- Map(function(variable, name) {
    # Python takes this power itself, so that marginal effects go through it.
    power <- is_power(variable) && is.numeric(data[[deparse1(variable[[2]][[2]])]])
    value <- evaluate(if (power) variable[[2]][[2]] else variable, data, covariates$env)
    columns <- split_columns(value, if (power) deparse1(variable[[2]][[2]]) else name, "")
    names(columns) <- if (length(columns) == 1 && !power) name else names(columns)
    code <- paste(quoted(names(columns)), collapse = " + ")
    if (power) {
      code <- sprintf("I(%s ** %s)", code, variable[[2]][[3]])
    }
    sources <- lapply(columns, function(column) intersect(all.vars(variable), covariates$columns))
    list(columns = lapply(columns, as_covariate), sources = sources, code = sprintf("(%s)", code))
  }, covariates$variables, names(covariates$variables))
  joined <- function(part) {
    all <- do.call(c, unname(lapply(parts, `[[`, part)))
    all[!duplicated(names(all))]
  }
  sources <- unlist(joined("sources"), use.names = FALSE)
  list(
    columns = joined("columns"), codes = vapply(parts, `[[`, "", "code"),
    shared = unique(sources[duplicated(sources)])
  )
}

is_power <- function(e) {
  calls <- function(e, name) is.call(e) && identical(e[[1]], as.name(name))
  calls(e, "I") && calls(e[[2]], "^") && is.name(e[[2]][[2]]) && is.numeric(e[[2]][[3]])
}

# As glm reads them: texts in the order of factor(), and dates as numbers.
as_covariate <- function(x) {
  if (is.character(x) || is.factor(x)) {
    factor(blank_as_missing(x))
  } else if (inherits(x, c("Date", "POSIXt", "difftime"))) {
    as.numeric(x)
  } else {
    x
  }
}

predict.pyquant_regression <- function(object, newdata, interval = c("none", "confidence"), ...) {
  chkDots(...)
  if (missing(newdata) || !is.data.frame(newdata)) {
    abort("Give newdata, a data frame of covariates. The result keeps no rows.")
  }
  columns <- covariate_values(object$covariates, newdata)$columns
  rows <- as_frame(c(columns, list(.row = seq_len(nrow(newdata)))), nrow(newdata))
  if (match.arg(interval) == "confidence") {
    return(run("predicted_shares", object, rows))
  }
  shares <- as.matrix(pyquant_member(object, "predict", rows))
  structure(shares, dimnames = list(row.names(newdata), colnames(shares)))
}

# nolint start: object_name_linter. The names are those of broom.
tidy.pyquant_regression <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE,
                                    ...) {
  # nolint end
  table <- tidy.pyquant_result(x, conf.int, conf.level, ...)
  table$statistic <- table$estimate / table$std.error
  bounds <- if (conf.int) c("conf.low", "conf.high")
  if (exponentiate) {
    table[c("estimate", bounds)] <- exp(table[c("estimate", bounds)])
  }
  table[c("class", "term", "estimate", "std.error", "statistic", "p.value", bounds)]
}

marginal_effects <- function(x) {
  if (!inherits(x, "pyquant_regression")) {
    abort("x must be from regress(), not ", class(x)[1], ".")
  }
  shared <- x$covariates$shared
  if (length(shared)) {
    abort(
      "The effect of ", listing(shared), " is spread over terms that only R can compute. Write ",
      "powers as I(x^2), or compare predictions."
    )
  }
  pyquant_member(x, "get_margeff")
}
