# Designs of the survey package, as rows with weights, strata and clusters.

is_survey <- function(x) inherits(x, c("survey.design", "svyrep.design"))

# `options` gain the design's roles. `observed` counts the rows, as padding adds weightless ones.
unpack_survey <- function(design, options, pad) {
  if (!inherits(design, "survey.design2") || !is.data.frame(design$variables)) {
    abort("Only designs from svydesign() with their data can be used, not ", class(design)[1], ".")
  }
  if (any(c("weights", "freq_weights", "strata", "clusters") %in% names(options))) {
    abort("A survey design brings its own weights, strata and clusters, so give none.")
  }
  if (!is.null(design$fpc$popsize)) {
    raise_warning(
      "The finite population correction is not applied, so the errors may be too large."
    )
  }
  if (!is.null(design$postStrata)) {
    raise_warning("The calibrated weights are used, but the errors take them as fixed.")
  }
  rows <- which(is.finite(design$prob))
  strata <- as.character(design$strata[[1]])[rows]
  clusters <- as.integer(factor(design$cluster[[1]][rows]))
  weights <- unname(1 / design$prob[rows])
  lost <- if (pad) lost_units(strata, clusters, design$fpc$sampsize[rows, 1])
  options$weights <- c(weights, rep(0, length(lost)))
  if (design$has.strata) {
    options$strata <- factor(c(strata, lost))
  }
  if (anyDuplicated(clusters)) {
    options$clusters <- c(clusters, max(clusters) + seq_along(lost))
  }
  data <- design$variables[c(rows, rep(rows[1], length(lost))), , drop = FALSE]
  list(data = data, options = options, observed = length(rows))
}

# The stratum of each sampling unit that subset() emptied. They still count in a domain's variance.
lost_units <- function(strata, clusters, sampled) {
  left <- tapply(clusters, strata, function(own) length(unique(own)))
  rep(names(left), tapply(sampled, strata, max) - left)
}
