fit <- regress(gold ~ a + region, coded, scores = ~ gpt + llama)
same <- "pq.regress('gold ~ a + region', coded, scores=['gpt', 'llama'])"

test_that("with every label, terms, coefficients and predictions are those of glm", {
  table <- transform(coded, tall = w > 2, day = as.Date("2024-01-01") + 0:29, kind = letters[4:6])
  table$`the side` <- factor(table$region, c("south", "north"))
  check <- function(formula) {
    expect_warning(ours <- regress(formula, table, scores = ~gpt), "every row")
    theirs <- glm(formula, binomial, table)
    terms <- gsub("`", "", names(coef(theirs)))
    tidied <- tidy(ours)
    expect_setequal(tidied$term, terms)
    expect_equal(tidied$estimate[match(terms, tidied$term)], unname(coef(theirs)), tolerance = 0.03)
    expect_equal(
      predict(restarted(ours), table[7:9, ])[, "TRUE"], predict(theirs, table[7:9, ], "response"),
      tolerance = 0.01
    )
  }
  check(y == "a" ~ b * `the side` + tall + log(w))
  check(y == "a" ~ poly(b, 2) + scale(w) + day)
  check(y == "a" ~ 0 + kind + b + I(b^2))
})

test_that("an audit's regression is Python's", {
  expect_python(fit, same, coded = coded)
  expect_python(marginal_effects(fit), paste0(same, ".get_margeff()"), coded = coded)
  expect_python(wald_test(fit)$p.value, paste0(same, ".wald_test().pvalue"), coded = coded)
  shares <- predict(fit, new[1:2, ], interval = "confidence")
  expect_python(shares, paste0(same, ".get_prediction(new)"), coded = coded, new = new[1:2, ])
  expect_equal(names(coef(shares))[1], "1:a")
  expect_equal(unname(coef(contrast(fit, c("b:regionsouth" = 1)))), coef(fit)[["b:regionsouth"]])
  odds <- tidy(fit, conf.int = TRUE, exponentiate = TRUE)
  expect_equal(odds$conf.low, unname(exp(confint(fit)[, 1])))
  expect_output(print(summary(fit)), "Logit: gold ~")
})

test_that("a model's regression is Python's", {
  expect_python(
    regress(~region, new, model = quantifier(y ~ a + b, train, "EMQ", cv = 3), weights = ~w),
    paste(
      "pq.regress('~ region', new, weights='w',",
      "model=pq.EMQ(cv=3).fit(train, 'y', features=['a', 'b']))"
    ),
    train = train, new = new
  )
})

test_that("a marginal effect goes through a square, and is refused through a spline", {
  squared <- regress(gold == "a" ~ b + I(b^2), coded, scores = ~gpt)
  moved <- function(step) mean(predict(squared, data.frame(b = coded$b + step))[, "TRUE"])
  slope <- (moved(1e-4) - moved(-1e-4)) / 2e-4
  expect_equal(coef(marginal_effects(squared))[["TRUE:b"]], slope, tolerance = 1e-4)
  expect_error(marginal_effects(regress(gold ~ poly(b, 2), coded, scores = ~gpt)), "'b' is spread")
})

test_that("slips are named", {
  expect_error(regress(gold ~ a, coded), "scores = ")
  expect_error(regress(gold ~ ., coded, ~gpt), "Name the covariates")
  expect_error(regress(gold ~ a, dplyr::group_by(coded, region), ~gpt), "no groups")
  expect_error(regress(gold ~ a, transform(coded, a = replace(a, 3, NA)), ~gpt), "drop_missing")
  expect_error(predict(fit, data.frame(a = 1)), "missing: 'region'")
  expect_error(predict(fit, data.frame(a = 1, region = "east")), "east")
})
