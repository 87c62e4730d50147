fit <- quantifier(y ~ a + b, train, method = "PACC", cv = 3)
model <- "pq.PACC(cv=3).fit(train, 'y', features=['a', 'b'])"
est <- quantify(fit, newdata = new, by = ~region, weights = ~w)
same <- paste0(model, ".quantify(new, by='region', weights='w')")

test_that("estimates, covariances and intervals are Python's", {
  expect_python(est, same, train = train, new = new)
  expect_python(vcov(est), paste0(same, ".cov_params()"), train = train, new = new)
  expect_python(confint(est, level = 0.8), paste0(same, ".conf_int(0.2)"), train = train, new = new)
  expect_named(coef(est), paste(rep(c("north", "south"), each = 3), letters[1:3], sep = ":"))
  expect_equal(colnames(confint(est, "south:b")), c("2.5 %", "97.5 %"))
  expect_error(confint(est, level = 95), "between 0 and 1")
})

test_that("tidy, glance and print show the result", {
  tidied <- tidy(est, conf.int = TRUE)
  expect_named(
    tidied, c("term", "region", "class", "estimate", "std.error", "conf.low", "conf.high")
  )
  expect_equal(tidied$std.error, unname(sqrt(diag(vcov(est)))))
  expect_false("conf.low" %in% names(tidy(est)))
  expect_equal(glance(est)[c("method", "nobs")], data.frame(method = "PACC", nobs = 240))
  expect_output(print(summary(est)), sprintf("south +c +%.4f.*Estimand", coef(est)[6]))
})

test_that("SE is the root of the variances, and leaves survey's objects to survey", {
  expect_equal(SE(est), sqrt(diag(vcov(est))))
  expect_equal(survey::SE(est), SE(est))
  mean <- survey::svymean(~a, survey::svydesign(~1, weights = ~w, data = new))
  expect_equal(SE(mean), survey::SE(mean))
})

test_that("a model's summary gives its held-out errors", {
  said <- data.frame(y = rep(c("a", "b"), c(40, 60)))
  said$said <- rep(c("a", "b", "a", "b"), c(30, 10, 6, 54))
  shown <- summary(quantifier(y ~ said, said, "ACC", classifier = "precomputed"))
  expect_equal(shown$classes$recall, c(30 / 40, 54 / 60))
  expect_equal(shown$classes$precision, c(30 / 36, 54 / 64))
  expect_equal(shown$error_rates["a", "b"], 0.25)
  expect_output(print(shown), "accuracy is 0.84")
  expect_output(print(summary(quantifier(y ~ a + b, train, "HDx"))), "Training shares")
})

test_that("the groups of group_by() are by", {
  grouped <- dplyr::group_by(new, region)
  expect_equal(as.data.frame(quantify(fit, grouped, weights = ~w)), as.data.frame(est))
  expect_equal(numbers(quantify(fit, grouped, by = ~region, weights = ~w)), numbers(est))
  expect_error(quantify(fit, grouped, by = ~y), "grouped by 'region'")
  expect_equal(predict(fit, grouped)["south", ], predict(fit, new[new$region == "south", ]))
  sampled <- quantifier(y ~ a + b, dplyr::group_by(train, y), "PACC", cv = 3)
  expect_equal(predict(sampled, new), predict(fit, new))
})

test_that("each group's error rates are learnt from a column that is no feature", {
  # In the south the tool misses half of class a, and in the north a tenth. Each has 50% of a.
  tool <- data.frame(
    region = rep(c("north", "south"), each = 2000), y = rep(c("a", "b"), each = 1000),
    said = rep(rep(c("a", "b"), 4), c(900, 100, 100, 900, 500, 500, 100, 900))
  )
  acc <- function(...) quantifier(y ~ said, tool, "ACC", classifier = "precomputed", ...)
  shares <- function(model) unname(coef(quantify(model, tool[-2], by = ~region)))
  expect_equal(shares(acc()), rep(0.5, 4), tolerance = 0.02)
  expect_equal(shares(restarted(acc(by = ~region))), shares(acc()))
  expect_match(capture_warnings(shares(restarted(acc()))), "has not kept.*'region'", all = FALSE)
})

test_that("warnings that arise in R stay with the result", {
  weighted <- quantifier(y ~ ., train, "PACC", cv = 3)
  expect_warning(result <- quantify(weighted, new, weights = ~w), "as a feature")
  expect_match(restarted(result)$warnings, "weight 'w' as a feature", all = FALSE)
  expect_output(print(summary(result)), "Warning: The model uses the weight")
  expect_equal(combine_classes(result, list(ab = c("a", "b")))$warnings, result$warnings)
  expect_warning(rooted <- quantifier(y ~ a + b + sqrt(w - 1.2), train, "PACC", cv = 3), "NaNs")
  later <- quantify(restarted(rooted), new[new$w > 1.2, ])
  expect_equal(sum(grepl("NaNs", later$warnings)), 1)
})

test_that("per-row arguments may be formulas, names or values", {
  expect_equal(numbers(quantify(fit, new, by = "region", weights = "w")), numbers(est))
  expect_equal(numbers(quantify(fit, new, by = new["region"], weights = new$w)), numbers(est))
  expect_named(coef(quantify(fit, new, by = new$region)), names(coef(est)))
  inverse <- transform(new, p = 1 / w)
  expect_equal(numbers(quantify(fit, inverse, by = ~region, weights = ~ 1 / p)), numbers(est))
  expect_length(coef(quantify(fit, new, by = ~ region + I(w > 2))), 12)
  expect_error(quantify(fit, new, clusters = ~ region + y), "interaction")
  expect_error(quantify(fit, new, by = ~regoin), "regoin")
  expect_error(quantify(fit, new, weigths = ~w), "no option 'weigths'")
})

test_that("comparisons and diagnostics are Python's, from a stored result too", {
  stored <- restarted(est)
  check <- function(value, code) expect_python(value, paste0(same, code), train = train, new = new)
  check(difference(stored, correction = "holm"), ".difference(correction='holm')")
  check(ratio(stored, reference = factor("south")), ".ratio('south')")
  check(combine_classes(stored, list(ab = c("a", "b"))), ".combine({'ab': ['a', 'b']})")
  check(contrast(stored, c("south:a" = 1, "north:b" = -1)), ".t_test([0, -1, 0, 1, 0, 0])")
  check(wald_test(stored)$p.value, ".wald_test().pvalue")
  check(shift_test(stored)$statistic, ".shift_test().statistic")
  check(diagnostics(stored)$features$z, ".diagnostics.features.z")
  several <- contrast(est, list(one = c("south:a" = 1), two = c("north:a" = 1)))
  expect_equal(coef(several), c(one = coef(est)[[4]], two = coef(est)[[1]]))
  expect_error(contrast(est, c(a = 1)), "No estimate is called 'a'")
})

test_that("groups that are numbers or dates keep their type and spelling", {
  dated <- transform(new, year = c(2020, 2021), day = as.Date("2024-02-28") + 0:2)
  yearly <- difference(quantify(fit, dated, by = ~year), reference = 2020)
  expect_equal(names(coef(yearly))[1], "2021 - 2020:a")
  daily <- quantify(fit, dated, by = ~day)
  expect_equal(unique(tidy(daily)$day), as.Date("2024-02-28") + 0:2)
  expect_equal(names(coef(daily))[4], "2024-02-29:a")
})

test_that("samples are counted from one", {
  shares <- predict(fit, new, samples = list(head = 1:50, tail = c(200, 239, 240), one = 1))
  expect_equal(shares["head", ], predict(fit, new[1:50, ]))
  expect_equal(shares["tail", ], predict(fit, new[c(200, 239, 240), ]))
  expect_equal(shares["one", ], predict(fit, new[1, ]))
  expect_error(predict(fit, new, samples = list(0:5)), "counted from 1")
})

test_that("warnings and errors are R conditions, with rows counted from one", {
  shifted <- transform(new, a = a + 3, b = b + 3)
  raised <- tryCatch(quantify(fit, shifted), warning = identity)
  expect_s3_class(raised, c("pyquant_assumption_warning", "pyquant_warning"))
  result <- suppressWarnings(quantify(fit, shifted), classes = "pyquant_warning")
  expect_match(result$warnings, "diagnostics(result)", fixed = TRUE, all = FALSE)
  expect_output(print(result), "Warning: ")
  expect_true(diagnostics(result)$rejected)
  expect_error(quantify(fit, new, weights = replace(new$w, 7, NA)), "first in row 7\\b")
  expect_error(quantifier(y ~ a, train, method = "Nope"), "OrdinalACC", class = "pyquant_error")
  expect_error(quantifier(y ~ a, train, method = "PACC", folds = 3), "no option 'folds'")
  expect_error(quantifier(y ~ a, train, method = "MS"), 'component\\("OneVsAll", "MS"')
})

test_that("runs repeat by default, and follow set.seed when asked to", {
  draw <- function(seed, ...) {
    withr::local_seed(seed)
    predict(quantifier(y ~ a + b, train, method = "ACC", ...), new)
  }
  expect_identical(draw(1), draw(2))
  expect_identical(draw(1, random_state = NULL), draw(1, random_state = NULL))
  expect_false(identical(draw(1, random_state = NULL), draw(2, random_state = NULL)))
})
