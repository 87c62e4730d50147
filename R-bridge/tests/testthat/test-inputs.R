pacc <- function(...) quantifier(..., method = "PACC", cv = 3)
fit <- pacc(y ~ a + b, train)
expected <- predict(fit, new)

test_that("NA of every type is missing, and nothing else is", {
  holed <- function(table) {
    n <- nrow(table)
    transform(table,
      real = replace(a, seq(1, n, 7), NA), count = replace(as.integer(3 * b), seq(2, n, 7), NA),
      flag = replace(a > 1, seq(3, n, 7), NA),
      word = replace(ifelse(b > 1, "no", "yes"), seq(4, n, 7), NA),
      kind = factor(replace(ifelse(a + b > 1, "p", "q"), seq(5, n, 7), NA))
    )[c("y", "real", "count", "flag", "word", "kind")]
  }
  expect_python(
    quantify(pacc(y ~ ., holed(train)), holed(new)),
    "pq.PACC(cv=3).fit(train, 'y').quantify(new)",
    train = holed(train), new = holed(new)
  )
  for (gap in list(NA, NA_integer_, NA_character_, factor(NA))) {
    groups <- replace(rep(gap, 240), -5, if (is.factor(gap)) NA else as(1, class(gap)))
    expect_error(quantify(fit, new, by = groups), "missing \\(NA\\)")
  }
  expect_error(pacc(y ~ a, transform(train, y = replace(y, 9, NA))), "y is missing.*row 9")
  expect_named(coef(quantify(fit, new, by = rep("NA", 240)))[1], "NA:a")
})

test_that("an empty text, as read.csv gives for an empty cell, is missing", {
  gaps <- function(table, gap) transform(table, region = replace(region, 1:60, gap))
  clean <- predict(pacc(y ~ ., gaps(train, NA)), gaps(new, NA))
  expect_equal(predict(pacc(y ~ ., gaps(train, "")), gaps(new, "")), clean)
  as_factor <- transform(gaps(train, ""), region = factor(region))
  expect_equal(predict(pacc(as_factor[-1], train$y), gaps(new, "")), clean)
  expect_error(pacc(region ~ a, as_factor), "region is missing")
  expect_error(quantify(fit, gaps(new, ""), by = ~region), "missing")
})

test_that("factors keep their order, and unused levels are left out", {
  ordered <- transform(train, y = factor(y, c("c", "unused", "a", "b")))
  expect_warning(own <- pacc(y ~ a + b, ordered), "unused", class = "pyquant_data_warning")
  result <- quantify(own, new, by = factor(new$region, c("south", "east", "north")))
  expect_equal(levels(tidy(result)$class), c("c", "a", "b"))
  expect_equal(levels(tidy(result)$group), c("south", "north"))
  expect_equal(predict(own, new)[letters[1:3]], expected, tolerance = 0.05)
})

test_that("labels may be accented, logical or numbers", {
  accented <- c(a = "caf\u00e9", b = iconv("d\u00e9j\u00e0", "UTF-8", "latin1"), c = "\u75c5")
  own <- predict(pacc(train[c("a", "b")], accented[train$y]), new)
  expect_equal(own, setNames(expected, accented))
  expect_named(coef(quantify(pacc(y == "a" ~ a, train), new)), c("FALSE", "TRUE"))
  expect_named(coef(quantify(pacc(10 * (y == "a") ~ a, train), new)), c("0", "10"))
  skip_if_not(l10n_info()$`UTF-8`)
  expect_error(pacc(train[2:3], ifelse(train$y == "a", "caf\xe9", "b")), "not UTF-8")
})

test_that("tibbles and matrices give the same answer, with columns matched by name", {
  x <- as.matrix(train[c("a", "b")])
  swapped <- as.matrix(new[c("b", "w", "a")])
  expect_equal(predict(pacc(y ~ a + b, tibble::as_tibble(train)), tibble::as_tibble(new)), expected)
  expect_equal(predict(pacc(x, train$y), swapped), expected)
  expect_equal(predict(pacc(unname(x), train$y), unname(swapped[, c(3, 1)])), expected)
  expect_equal(predict(train |> pacc(y ~ a + b), swapped), expected)
  expect_equal(predict(train |> pacc(formula = y ~ a + b), new), expected)
  expect_equal(predict(pacc(data = train, formula = y ~ a + b), new), expected)
  sparse <- pacc(Matrix::Matrix(x, sparse = TRUE), train$y)
  expect_python(
    predict(sparse, Matrix::Matrix(swapped, sparse = TRUE)),
    paste(
      "(lambda csr: pq.PACC(cv=3).fit(csr(train[['a', 'b']]), train.y)",
      ".predict(csr(new[['a', 'b']])))(__import__('scipy.sparse').sparse.csr_array)"
    ),
    train = train, new = new
  )
  expect_error(predict(sparse, Matrix::Matrix(swapped[, 1:2], sparse = TRUE)), "missing: 'a'")
})

test_that("a symmetric or pattern sparse matrix has all its values", {
  half <- Matrix::sparseMatrix(1:2, 2:3, dims = c(3, 3), symmetric = TRUE)
  shown <- simplified(half)
  expect_equal(shown$x, rep(1, 4))
  expect_equal(shown$p, c(0, 1, 3, 4))
})

test_that("formulas ask a new table only for what they use", {
  expect_equal(predict(pacc(y ~ . - region - w, train), new[c("b", "a")]), expected)
  weighted <- pacc(y ~ . - region, train, weights = ~w)
  expect_python(
    predict(weighted, new[c("a", "b")]),
    "pq.PACC(cv=3).fit(train[['a', 'b']], train.y, train.w).predict(new)",
    train = train, new = new
  )
  a <- new$a
  expect_error(predict(pacc(y ~ a + b, train), new["b"]), "missing: 'a'")
  expect_error(pacc(y ~ a * b, train), "Interactions")
  expect_error(pacc(y ~ y + a, train), "cannot also be a feature")
  expect_warning(pacc(y ~ ., transform(train, id = 1:300)), "'id' .* is left out")
  expect_warning(quantify(pacc(y ~ ., train), new, weights = ~w), "weight 'w' as a feature")
})

test_that("computed terms keep their training constants", {
  expect_equal(predict(pacc(y ~ scale(a) + poly(b, 1), train), new), expected, tolerance = 1e-6)
  odd <- function(table) setNames(table[1:3], c("the label", "a (mm)", "b-2"))
  expect_equal(predict(pacc(`the label` ~ ., odd(train)), odd(new)), expected)
})

test_that("words() reads free text", {
  worded <- function(table) transform(table, text = paste0("w", round(a), " v", round(b)))
  expect_python(
    predict(pacc(y ~ words(text), worded(train)), worded(new)),
    "pq.PACC(cv=3).fit(train.text, train.y).predict(new.text)",
    train = worded(train), new = worded(new)
  )
})

test_that("a held-out table replaces the folds", {
  expect_python(
    predict(pacc(y ~ a + b, train, validation = new), new),
    "pq.PACC().fit(train[['a', 'b']], train.y, validation=(new, new.y)).predict(new)",
    train = train, new = new
  )
})

test_that("a glm's scores give the adjusted mean, worked by hand", {
  # In most locales "no" sorts before "Yes", and by code point after it.
  answer <- ifelse(train$y == "a", "Yes", "no")
  model <- glm(factor(answer) ~ a, binomial, train)
  second <- levels(factor(answer))[2]
  old <- predict(model, type = "response")
  scores <- predict(model, new, type = "response")
  rates <- tapply(old, answer == second, mean)
  scored <- function(method) quantifier(old, answer, method, classifier = "precomputed")
  adjusted <- (mean(scores) - rates[[1]]) / (rates[[2]] - rates[[1]])
  expect_equal(predict(scored("PACC"), scores)[[second]], adjusted)
  expect_equal(predict(scored("PCC"), scores)[[second]], mean(scores))
})

test_that("score columns are matched to classes by name", {
  scores <- function(table) proportions(exp(cbind(c = 1, b = table$b, a = table$a)), 1)
  means <- colMeans(scores(new))[letters[1:3]]
  pcc <- function(...) quantifier(..., method = "PCC", classifier = "precomputed")
  expect_equal(predict(pcc(scores(train), train$y), scores(new)), means)
  prefixed <- function(table) tibble::tibble(y = table$y, data.frame(.pred = scores(table)))
  expect_equal(predict(pcc(y ~ ., prefixed(train)), prefixed(new)), means)
})

test_that("what has no meaning here is refused", {
  expect_error(pacc(y ~ ., transform(train, z = I(as.list(a)))), "Column 'z'")
  expect_error(pacc(y ~ a, train, classifier = lm(a ~ b, train)), "class 'lm'")
  expect_error(pacc(y ~ a, train, score_type = mean), "closure")
  expect_error(quantify(fit, new[0, ]), "no rows")
})
