# Counting given labels is a survey mean, so the survey package knows the answer.
counted <- quantifier(y ~ guess, transform(train, guess = y), "CC", classifier = "precomputed")
sampled <- transform(new, guess = y, village = rep(1:40, 6), zone = rep(1:40, 6) %% 3)
design <- function(...) survey::svydesign(..., weights = ~w, data = sampled)

expect_survey <- function(design, model = counted) {
  ours <- quantify(model, design, diagnose = FALSE)
  theirs <- survey::svymean(~guess, design)
  testthat::expect_equal(unname(coef(ours)), unname(coef(theirs)))
  testthat::expect_equal(c(vcov(ours)), c(vcov(theirs)))
  testthat::expect_equal(nobs(ours), nrow(design))
}

test_that("designs give the survey package's means and covariances", {
  expect_survey(design(~1))
  expect_survey(design(~1, strata = ~zone))
  expect_survey(design(~village, strata = ~zone))
})

test_that("a subset is a domain, even where it empties clusters", {
  expect_survey(subset(design(~village, strata = ~zone), village > 12 & w > 1.5))
  expect_survey(subset(design(~village), village > 30))
  expect_survey(subset(design(~1, strata = ~zone), w > 2 & zone > 0))
})

test_that("groups of a design are svyby's", {
  clustered <- design(~village, strata = ~zone)
  ours <- tidy(quantify(counted, clustered, by = ~region, diagnose = FALSE))
  theirs <- survey::svyby(~guess, ~region, clustered, survey::svymean)
  expect_equal(ours$std.error, c(t(survey::SE(theirs))))
})

test_that("a design can be the training data", {
  own <- quantifier(y ~ a + b, design(~village, strata = ~zone), "PACC")
  expect_python(
    quantify(own, train),
    paste0(
      "pq.PACC().fit(s[['a', 'b']], s.y, s.w, strata=s.zone, clusters=s.village).quantify(train)"
    ),
    s = sampled, train = train
  )
})

data(api, package = "survey", envir = environment())
answers <- data.frame(y = factor(rep(c("No", "Yes"), 50)))
answers$sch.wide <- answers$y
schools <- quantifier(y ~ sch.wide, answers, "CC", classifier = "precomputed")
districts <- survey::svydesign(~dnum, weights = ~pw, fpc = ~fpc, data = apiclus1)
two_stages <- survey::svydesign(~ dnum + snum, fpc = ~ fpc1 + fpc2, data = apiclus2)
types <- data.frame(stype = c("E", "H", "M"), Freq = c(4421, 755, 1018))
awards <- data.frame(awards = c("No", "Yes"), Freq = c(2027, 4167))

expect_schools <- function(design, tolerance = 1e-7) {
  ours <- quantify(schools, design, diagnose = FALSE)
  for (pair in list(list(ours, survey::svymean), list(totals(ours), survey::svytotal))) {
    theirs <- pair[[2]](~sch.wide, design)
    testthat::expect_equal(unname(coef(pair[[1]])), unname(coef(theirs)))
    testthat::expect_equal(c(vcov(pair[[1]])), c(vcov(theirs)), tolerance = tolerance)
  }
}

test_that("stages and finite populations give survey's means and totals", {
  expect_schools(districts)
  expect_schools(two_stages)
  expect_schools(subset(two_stages, api00 > 620))
  expect_schools(subset(districts, stype == "H"))
})

test_that("calibrations give survey's means and totals", {
  stratified <- survey::postStratify(two_stages, ~stype, types)
  expect_schools(stratified)
  expect_schools(subset(stratified, api00 > 620))
  expect_schools(survey::calibrate(stratified, ~api99, c(6194, 3914069), calfun = "raking"))
  expect_schools(survey::rake(districts, list(~stype, ~awards), list(types, awards)), 1e-3)
  negative <- survey::calibrate(districts, ~api99, c(6194, 6194 * 680))
  expect_lt(min(weights(negative)), 0)
  expect_schools(negative)
})

test_that("replicate weights give survey's means and totals", {
  jackknife <- survey::as.svrepdesign(districts)
  expect_schools(jackknife)
  expect_schools(subset(jackknife, stype == "E"))
  expect_schools(survey::postStratify(jackknife, ~stype, types))
  expect_schools(survey::as.svrepdesign(two_stages, type = "mrbbootstrap", mse = TRUE))
})

test_that("a stratum with one cluster follows survey.lonely.psu", {
  alone <- transform(apiclus2, zone = ifelse(dnum == 200, 0, 1 + dnum %% 2))
  lonely <- survey::svydesign(~ dnum + snum, strata = ~zone, fpc = ~ fpc1 + fpc2, data = alone)
  expect_error(quantify(schools, lonely), "single cluster.*survey.lonely.psu")
  before <- options()
  on.exit(options(before["survey.lonely.psu"]))
  for (rule in c("adjust", "average", "remove", "certainty")) {
    options(survey.lonely.psu = rule)
    expect_schools(lonely)
  }
})

test_that("standardised shares are svystandardize's", {
  simple <- survey::svydesign(~1, strata = ~stype, fpc = ~fpc, data = apistrat)
  ours <- standardise(quantify(schools, simple, by = ~ awards + stype, diagnose = FALSE), types)
  standard <- survey::svystandardize(simple, ~stype, ~awards, types$Freq)
  theirs <- survey::svyby(~sch.wide, ~awards, standard, survey::svymean)
  expect_equal(tidy(ours)$estimate[2], theirs$sch.wideYes[1])
  expect_equal(tidy(ours)$std.error[2], theirs$se.sch.wideYes[1])
})

test_that("designs that cannot be honoured are refused", {
  unequal <- survey::svydesign(~1, fpc = ~ I(1 / pw), data = apistrat, pps = "brewer")
  expect_error(quantify(schools, unequal), "pps")
  phases <- survey::twophase(list(~1, ~1), subset = ~ I(w > 2), data = sampled)
  expect_error(quantify(counted, phases), "twophase")
  expect_error(quantify(counted, design(~1), weights = ~w), "its own weights")
})
