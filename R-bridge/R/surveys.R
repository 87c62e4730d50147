# Designs of the survey package, as the parts that pyquant/r/_surveys.py reads.

is_survey <- function(x) inherits(x, c("survey.design", "svyrep.design"))

# The rows that have weight, and `options` with their design.
unpack_survey <- function(design, options) {
  known <- inherits(design, c("survey.design2", "svyrep.design"))
  if (!known || !is.data.frame(design$variables)) {
    abort(
      "Only designs from svydesign() or svrepdesign() with their data can be used, not ",
      class(design)[1], "."
    )
  }
  if (any(c("weights", "freq_weights", "strata", "clusters", "design") %in% names(options))) {
    abort("A survey design brings its own weights, strata and clusters, so give none.")
  }
  parts <- if (inherits(design, "svyrep.design")) replicate_parts(design) else stage_parts(design)
  if (!isTRUE(sum(parts$weights) > 0) || !all(is.finite(parts$weights))) {
    abort("The design has no rows with weight, or a weight that is missing or infinite.")
  }
  options$design <- structure(parts, class = "pyquant_survey")
  list(data = design$variables[unclass(parts$weights) != 0, , drop = FALSE], options = options)
}

numbers <- function(x) as_column(as.numeric(unlist(x, use.names = FALSE)))

replicate_parts <- function(design) {
  replicates <- unname(as.matrix(stats::weights(design, "analysis")))
  list(
    weights = numbers(design$pweights),
    replicates = matrix(as.numeric(replicates), nrow(replicates)),
    scales = numbers(rep_len(design$scale * design$rscales, ncol(replicates))),
    mse = isTRUE(design$mse),
    df = if (!is.null(attr(design$degf, "set-by-user"))) as.numeric(design$degf)
  )
}

stage_parts <- function(design) {
  if (isTRUE(design$fpc$pps)) {
    abort(
      "Variances for unequal chances without replacement (pps) are not available. Leave out pps ",
      "and fpc, which is conservative, or use as.svrepdesign()."
    )
  }
  sizes <- design$fpc$popsize
  first_only <- is.null(sizes) || isTRUE(getOption("survey.ultimate.cluster"))
  stages <- lapply(seq_len(if (first_only) 1 else ncol(design$cluster)), function(s) {
    list(
      strata = as_column(as.character(design$strata[[s]])),
      clusters = as_column(as.character(design$cluster[[s]])),
      drawn = numbers(design$fpc$sampsize[, s]),
      population = if (!is.null(sizes)) numbers(design$fpc$sampsize[, s] / sizes[, s])
    )
  })
  # survey's "certainty" adds no later stage's variance, which is what "remove" means here.
  lonely <- getOption("survey.lonely.psu", "fail")
  if (!lonely %in% c("fail", "adjust", "average", "certainty", "remove")) {
    abort("The option survey.lonely.psu has the unknown value ", listing(lonely), ".")
  }
  list(
    weights = numbers(1 / design$prob),
    stages = stages,
    single_cluster = if (lonely == "certainty") "remove" else lonely,
    calibrations = lapply(unname(design$postStrata), calibration_parts)
  )
}

# A regression, weighted by `before`, of weighted values over `after` on numbers and cells.
calibration_parts <- function(step) {
  parts <- function(after, before = rep(1, length(after)), columns = list(), cells = list()) {
    list(
      numbers = columns, cells = lapply(unname(cells), numbers),
      before = numbers(before), after = numbers(after)
    )
  }
  if (inherits(step, "raking")) {
    return(parts(attr(step[[length(step)]], "weights"), cells = step))
  }
  if (!inherits(step, "greg_calibration")) {
    return(parts(attr(step, "weights"), attr(step, "oldweights"), cells = list(step)))
  }
  if (step$stage != 0 || !inherits(step$qr, "qr")) {
    abort("A calibration within clusters, or with sparse = TRUE, cannot be used.")
  }
  parts(step$w, columns = list(unname(qr.Q(step$qr)[, seq_len(step$qr$rank), drop = FALSE])))
}

totals <- function(x, population = NULL) pyquant_member(x, "totals", population)

standardise <- function(x, population) pyquant_member(x, "standardise", population)
