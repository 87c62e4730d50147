# Fitting an R model, and reading its probabilities. Both rpy2 and the R package run this file.
# A `fitter` is a function(formula, data, ...), or the R code for one.

as_function <- function(fitter) {
  if (is.character(fitter)) eval(str2lang(fitter), globalenv()) else fitter
}

# The value, the warnings, and the error if there was one.
attempt <- function(f, ...) {
  said <- character()
  keep <- function(w) {
    said <<- c(said, conditionMessage(w))
    invokeRestart("muffleWarning")
  }
  failure <- character()
  value <- tryCatch(withCallingHandlers(f(...), warning = keep), error = function(e) {
    failure <<- conditionMessage(e)
    NULL
  })
  list(value, unique(said), failure)
}

# The user's own stream of random numbers is left as it was.
keeping_seed <- function(value) {
  before <- globalenv()$.Random.seed
  on.exit(if (is.null(before)) {
    suppressWarnings(rm(".Random.seed", envir = globalenv()))
  } else {
    assign(".Random.seed", before, globalenv())
  })
  value
}

with_seed <- function(seed, value) {
  keeping_seed({
    set.seed(seed)
    value
  })
}

response <- function(formula) {
  formula <- stats::as.formula(formula, env = globalenv())
  if (length(formula) != 3 || !is.name(formula[[2]])) {
    stop("The formula must begin with a name for the labels, as in y ~ .")
  }
  as.character(formula[[2]])
}

# A generic, such as randomForest, names its arguments only in its method for formulas.
weights_argument <- function(fitter) {
  fit <- as_function(fitter)
  generic <- as.character(names(which(utils::isS3stdGeneric(fit))))
  methods <- lapply(sprintf("%s.formula", generic), get0, environment(fit), ifnotfound = fit)
  intersect(c("weights", "case.weights"), names(unlist(lapply(c(fit, methods), formals), FALSE)))
}

# What makes the common models give probabilities, and keep quiet.
default_arguments <- function(fit) {
  is_own <- function(package, name) {
    isNamespaceLoaded(package) && identical(fit, getExportedValue(package, name))
  }
  if (is_own("stats", "glm")) {
    list(family = "binomial")
  } else if (is_own("ranger", "ranger")) {
    list(probability = TRUE, verbose = FALSE)
  } else if (is_own("nnet", "multinom")) {
    list(trace = FALSE)
  }
}

fit_model <- function(fitter, formula, data, arguments, weights, seed) {
  defaults <- default_arguments(as_function(fitter))
  arguments <- c(arguments, defaults[setdiff(names(defaults), names(arguments))])
  formula <- stats::as.formula(formula, env = globalenv())
  head <- if (is.character(fitter)) str2lang(fitter) else fitter
  call <- as.call(c(head, formula, data = quote(data), arguments, weights))
  # Sampling weights are not counts of trials, which is all that this warning says.
  quiet <- function(w) {
    if (grepl("non-integer #successes", conditionMessage(w))) invokeRestart("muffleWarning")
  }
  with_seed(seed, withCallingHandlers(eval(call, list(data = data), globalenv()), warning = quiet))
}

predictions <- function(model, data) {
  predict <- stats::predict
  if (inherits(model, "glm")) {
    predict(model, data, type = "response")
  } else if (inherits(model, c("multinom", "polr"))) {
    predict(model, data, type = "probs")
  } else if (inherits(model, c("lda", "qda"))) {
    predict(model, data)$posterior
  } else if (inherits(model, "ranger")) {
    predict(model, data, verbose = FALSE)$predictions
  } else {
    predict(model, data, type = "prob")
  }
}

probabilities <- function(fitter, model, data, custom) {
  as_function(fitter) # loads the package, which a new process has not
  scores <- with_seed(0, (if (is.null(custom)) predictions else as_function(custom))(model, data))
  if (is.data.frame(scores)) scores <- as.matrix(scores)
  if (!is.numeric(scores)) stop("The predictions are no probabilities. Set probabilities=.")
  if (nrow(data) == 1 && is.null(dim(scores)) && length(scores) > 1) scores <- t(scores)
  if (NCOL(scores) == 1) return(matrix(scores))
  matrix(scores, nrow(scores), dimnames = list(NULL, colnames(scores)))
}
