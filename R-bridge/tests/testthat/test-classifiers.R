test_that("glm and multinom give what an unpenalised logistic regression gives in Python", {
  plain <- component("sklearn.linear_model.LogisticRegression", C = 1e9, tol = 1e-10)
  same <- function(formula, classifier, ...) {
    shares <- function(own) {
      numbers(quantify(quantifier(formula, train, "PACC", classifier = own, cv = 3, ...), new))
    }
    expect_equal(shares(classifier), shares(plain), tolerance = 1e-3)
  }
  same(y == "a" ~ a + b, glm)
  same(y == "a" ~ a + b, glm, weights = ~ w^3)
  same(y == "a" ~ a + b, parsnip::logistic_reg(), weights = ~ w^3)
  same(factor(y, c("c", "a", "b")) ~ a + b, nnet::multinom)
})

test_that("no copy, cluster or site is on both sides of a fold", {
  # Each prediction notes whether its rows' families were seen in the fit.
  leaks <- function(table, ...) {
    log <- withr::local_tempfile()
    spy <- r_classifier(function(formula, data) data$family, probabilities = function(model, rows) {
      cat(sum(rows$family %in% model), "\n", file = log, append = TRUE)
      stats::plogis(rows$a)
    })
    suppressWarnings(quantifier(y == "a" ~ a + family, table, "PACC", classifier = spy, ...))
    scan(log, quiet = TRUE)
  }
  families <- transform(train, family = withr::with_seed(1, runif(60)))
  expect_true(all(leaks(families) > 0))
  expect_equal(leaks(families, clusters = families$family), rep(0, 5))
  by_site <- component("sklearn.model_selection.GroupKFold", 3)
  expect_equal(leaks(families, groups = families$family, cv = by_site), rep(0, 3))
  copied <- transform(train, family = w)[c(1:300, rep(which(train$y == "a"), 2)), ]
  expect_equal(leaks(copied), rep(0, 5))
})

test_that("a forest is stored whole, and leaves R's random numbers alone", {
  withr::local_seed(1)
  before <- .Random.seed
  forest <- r_classifier(ranger::ranger, num.trees = 200)
  fit <- quantifier(y ~ a + b + region, train, classifier = forest, cv = 3)
  shares <- predict(fit, new)
  expect_identical(.Random.seed, before)
  expect_equal(shares, c(proportions(table(new$y))), tolerance = 0.25)
  expect_null(fit$recipe)
  expect_identical(predict(restarted(fit), new), shares)
  expect_output(print(fit), "holds the training rows")
  expect_error(write_model(fit, withr::local_tempfile()), "Only R can run")
})

test_that("missing values, rare levels and odd names lose no row", {
  odd <- function(table, rare) {
    data.frame(
      y = table$y == "a", `a (mm)` = replace(table$a, 1:20, NA), same = "x",
      kind = replace(table$region, 5:8, c(rare, NA, NA, NA)), check.names = FALSE
    )
  }
  fit <- quantifier(y ~ ., odd(train, "east"), "PCC", classifier = glm)
  result <- suppressWarnings(quantify(fit, odd(new, "west")))
  expect_equal(nobs(result), 240)
  expect_equal(predict(fit, odd(new, "north"))[["TRUE"]], coef(result)[["TRUE"]], tolerance = 0.01)
})

test_that("a model's warnings are kept, and its errors named", {
  grumbling <- function(formula, data) {
    warning("not again")
    glm(formula, binomial, data)
  }
  pacc <- function(formula, ...) quantifier(formula, train, "PACC", cv = 2, ...)
  expect_warning(fit <- pacc(y == "a" ~ a, classifier = grumbling), "grumbling: not again")
  expect_equal(quantify(fit, new)$warnings, "grumbling: not again")
  expect_error(pacc(y ~ a, classifier = function(formula, data) stop("no luck")), "failed: no luck")
  expect_error(pacc(y ~ a, classifier = glm), "glm gives one probability, but there are 3")
  expect_error(pacc(y ~ a, classifier = nnet::multinom, n_jobs = 2), "leave n_jobs out")
  expect_error(pacc(y ~ a, classifier = parsnip::linear_reg()), "for regression")
  expect_error(pacc(y ~ words(region), classifier = glm), "free text")
})
