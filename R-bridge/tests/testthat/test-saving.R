test_that("a model is rebuilt from its file's bytes", {
  fit <- quantifier(y ~ scale(a) + b, train, method = "PACC")
  stored <- restarted(fit)
  expect_true(reticulate::py_is_null_xptr(stored$live$object))
  expect_null(stored$recipe)
  expect_equal(rawToChar(stored$saved$bytes[1:2]), "PK")
  expect_identical(numbers(quantify(stored, new)), numbers(quantify(fit, new)))
  damaged <- restarted(fit)
  damaged$saved$bytes <- damaged$saved$bytes[1:200]
  expect_error(quantify(damaged, new), "stored model is damaged")
})

test_that("a scikit-learn classifier survives", {
  forest <- component("sklearn.ensemble.RandomForestClassifier", n_estimators = 5)
  fit <- quantifier(y ~ a + b, train, method = "PACC", classifier = forest, cv = 2)
  expect_identical(predict(restarted(fit), new), predict(fit, new))
})

test_that("a regressor is stored as its file, with its seed", {
  fit <- quantifier(a ~ b + y, train, method = "ARS", random_state = NULL)
  expect_false(is.null(fit$saved))
  expect_identical(numbers(quantify(restarted(fit), new)), numbers(quantify(fit, new)))
})

test_that("what the first release stored still works", {
  # Never write this file again. Its tool is right about 9 of 10 in each class.
  stored <- readRDS(test_path("stored-0.1.0.rds"))
  said <- data.frame(said = rep(c("a", "b"), c(26, 74)), cost = 2)
  expect_equal(predict(stored$model, said), c(a = 0.2, b = 0.8))
  expect_equal(coef(combine_classes(stored$result, list(c = "a"))), c(c = 0.2, b = 0.8))
  expect_output(print(summary(stored$result, level = 0.9)), "a +0.2000")
  expect_equal(summary(stored$model)$classes$recall, c(0.9, 0.9))
  expect_named(SE(stored$result), c("a", "b"))
})

test_that("a model that the first release stored as its call is fitted again", {
  costs <- readRDS(test_path("stored-0.1.0.rds"))$costs
  expect_null(costs$saved)
  expect_equal(costs$recipe[[1]], "fit")
  costs$version <- "0.0.1"
  said <- data.frame(said = rep(c("a", "b"), c(26, 74)), cost = 2)
  expect_warning(
    totals <- quantify(costs, said, costs = ~cost, replicates = 20), "fitted again",
    class = "pyquant_storage_warning"
  )
  expect_equal(coef(totals), c(a = 52, b = 148))
  expect_match(totals$warnings, "fitted by pyquant 0.0.1", all = FALSE)
})

test_that("model files go between R and Python", {
  file <- withr::local_tempfile()
  fit <- quantifier(y ~ a + b, train, method = "ACC")
  write_model(fit, file)
  expect_python(predict(fit, new), sprintf("pq.load(r'%s').predict(new)", file), new = new)
  expect_equal(predict(read_model(file), new), predict(fit, new))
  expect_error(write_model(quantifier(y ~ exp(a) + b, train, method = "CC"), file), "exp\\(a\\)")
})

test_that("the installer takes paths and git URLs, and never a name", {
  folder <- withr::local_tempdir("my clone #")
  expect_match(requirement(folder, "plot"), "^pyquant-stats\\[plot\\] @ file:///.*my%20clone%20%23")
  expect_match(requirement("https://example.org/a.git@v1", NULL), "@ git\\+https://example.org/a")
  expect_match(requirement("git@example.org:a/b.git", NULL), "@ git\\+ssh://git@example.org/a/b")
  expect_error(install_pyquant("pyquant-stats"), "never installed")
  expect_error(install_pyquant(), "source must be")
})
